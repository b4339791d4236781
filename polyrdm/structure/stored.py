"""The file in which a service keeps an upload, as it was read and checked."""

import json
from pathlib import Path

import h5py
import numpy as np

from polyrdm.hdf5 import open_hdf5, reading
from polyrdm.structure.atoms import Residues, Structure
from polyrdm.structure.ensemble import Ensemble

FORMAT, VERSION = "polyrdm-structures", 1


def store_ensemble(ensemble: Ensemble, path: Path) -> None:
    structures = ensemble.structures
    with h5py.File(path, "w", locking=False) as file:
        file.attrs.update(
            format=FORMAT, version=VERSION, cell=json.dumps([ensemble.periodic, ensemble.touching])
        )
        file["counts"] = [(len(each.numbers), len(each.bonds)) for each in structures]
        file["elements"] = np.array([element for each in structures for element in each.elements], "S")
        file["positions"] = np.vstack([each.positions for each in structures])
        file["bonds"] = np.vstack([each.bonds for each in structures]).astype(np.int32)
        write_residues(file, structures[0].residues)


def stored_ensemble(path: Path) -> Ensemble:
    with open_hdf5(path, FORMAT, VERSION) as file, reading():
        atoms, bonds = file["counts"][:].cumsum(axis=0)[:-1].T
        parts = (
            np.split(file["elements"][:].astype(str), atoms),
            np.split(file["positions"][:], atoms),
            np.split(file["bonds"][:].astype(int), bonds),
        )
        residues = read_residues(file)
        structures = [
            Structure(
                names.tolist(), positions, bonds, residues if np.array_equal(names, parts[0][0]) else None
            )
            for names, positions, bonds in zip(*parts, strict=True)
        ]
        return Ensemble(structures, *json.loads(file.attrs["cell"]))


def write_residues(file: h5py.File, residues: Residues | None) -> None:
    if residues:
        file.update(residues=residues.of_atoms, residue_names=np.array(residues.names, "S"))


def read_residues(file: h5py.File) -> Residues | None:
    if "residues" not in file:
        return None
    return Residues(file["residues"][:], file["residue_names"][:].astype(str).tolist())
