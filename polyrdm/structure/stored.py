"""The file in which a service keeps an upload, as it was read and checked."""

import json
from pathlib import Path

import h5py
import numpy as np

from polyrdm.errors import InputError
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


def stored_ensemble(path: Path, start: int = 0, stop: int | None = None) -> Ensemble:
    """Only the frames from `start` to `stop - 1` are read."""
    with open_hdf5(path, FORMAT, VERSION) as file, reading():
        starts = np.vstack([[0, 0], file["counts"][:].cumsum(axis=0)])
        numbers = range(len(starts) - 1)[start:stop]
        if not numbers:
            raise InputError("row", f"it has no such frame; give 0 to {len(starts) - 2}")
        atoms, bonds = starts[numbers.start : numbers.stop + 1].T
        parts = (
            np.split(file[name][ends[0] : ends[-1]].astype(kind), ends[1:-1] - ends[0])
            for name, ends, kind in (
                ("elements", atoms, str),
                ("positions", atoms, float),
                ("bonds", bonds, int),
            )
        )
        residues, first = read_residues(file), file["elements"][: starts[1, 0]].astype(str)
        structures = [
            Structure(names.tolist(), positions, bonds, residues if np.array_equal(names, first) else None)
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
