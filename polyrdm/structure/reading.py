"""Structures from the files of other programs."""

import re
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np

from polyrdm.errors import InputError, listed
from polyrdm.files import decoded
from polyrdm.formats import format_of
from polyrdm.structure.atoms import Residues, Structure
from polyrdm.structure.elements import NUMBERS
from polyrdm.structure.ensemble import Ensemble, check_size
from polyrdm.structure.xyz_frames import xyz_frames
from polyrdm.types import Floats

FORMATS = {
    "xyz": "XYZ",
    "extxyz": "XYZ",
    "pdb": "PDB",
    "ent": "PDB",
    "sdf": "SDF",
    "sd": "SDF",
    "mol": "SDF",
    "mol2": "MOL2",
    "gro": "GRO",
}
_NO_ATOM_TYPE = ("Cl", "Br", "Si", "Se", "Sn", "Sb", "Pd", "Pt")
"""Elements even in capitals. Read by their first letter, most would pass every check."""
MAX_BYTES = 500 * 10**6


def read_structures(path: Path | str, format: str | None = None) -> Ensemble:
    """Every frame, checked. By default the suffix names the format."""
    kind = checked_format(format_of(path) if format is None else format)
    if not Path(path).is_file():
        raise InputError("structure", f"there is no file {path}")
    if Path(path).stat().st_size > MAX_BYTES:
        raise InputError(
            "structure", f"the file exceeds the limit of {MAX_BYTES // 10**6} MB; give fewer frames"
        )
    text = "\n".join(decoded(Path(path).read_bytes(), "structure").rstrip().splitlines()) + "\n"
    return Ensemble.checked({"XYZ": _xyz, "SDF": _sdf}.get(kind, partial(_other, kind))(text))


def checked_format(suffix: str) -> str:
    if (kind := FORMATS.get(suffix.lower().lstrip("."))) is None:
        raise InputError(
            "format", f"structures are not read from {suffix[:20]!r} files; give {listed(FORMATS)}"
        )
    return kind


def _xyz(text: str) -> Iterator[tuple[Structure, Floats | None]]:
    for atoms, cell in xyz_frames(text):
        yield Structure([atom.element for atom in atoms], [atom.position for atom in atoms]), cell


def _sdf(text: str) -> Iterator[tuple[Structure, None]]:
    from rdkit import Chem, rdBase

    supplier = Chem.SDMolSupplier()
    supplier.SetData(text, sanitize=False, removeHs=False)
    with rdBase.BlockLogs():
        for number, record in enumerate(supplier):
            if record is None or not record.GetNumConformers():
                raise InputError("structure", f"record {number} is not a sound MOL block, or is cut short")
            elements = [_element(atom.GetIdx(), atom.GetSymbol(), "") for atom in record.GetAtoms()]
            yield Structure(elements, record.GetConformer().GetPositions()), None


def _other(kind: str, text: str) -> Iterator[tuple[Structure, Floats | None]]:
    import chemfiles

    try:
        with NamedTemporaryFile("w", encoding="utf-8") as clean, warnings.catch_warnings(action="ignore"):
            # chemfiles' reader of memory keeps a pointer to bytes that Python has freed.
            print(text, end="", file=clean, flush=True)
            file = chemfiles.Trajectory(clean.name, "r", kind)
            check_size(1, file.nsteps, 1)
            residues = None
            for frame in file:
                check_size(len(frame.atoms), 1, 1)
                elements = [_element(number, atom.name, atom.type) for number, atom in enumerate(frame.atoms)]
                if residues is None or len(residues.of_atoms) != len(elements):
                    residues = _residues(frame)
                named = residues if len(residues.names) > 1 else None
                yield Structure(elements, frame.positions, residues=named), np.array(frame.cell.matrix).T
    except chemfiles.ChemfilesError as error:
        raise InputError("structure", f"it is not a sound {kind} file: {str(error)[:200]}") from None


def _residues(frame: Any) -> Residues:
    """In the order of their first atoms. Names keep only letters and digits, so any file may hold them."""
    places, names = np.full(len(frame.atoms), -1), []
    for number, residue in enumerate(frame.topology.residues):
        places[list(residue.atoms)] = number
        names.append(re.sub("[^A-Za-z0-9]", "", f"{residue.name[:20]}{residue.id}"))
    order = list(dict.fromkeys(places.tolist()))
    numbers = dict(zip(order, range(len(order)), strict=True))
    names.append("none")
    return Residues(
        np.array([numbers[place] for place in places.tolist()]), [names[place] for place in order]
    )


def ensemble_of(given: Any) -> Ensemble | None:
    """Of a `Structure`, ASE's `Atoms` or a list of either, or an RDKit molecule's conformers."""
    if hasattr(given, "GetConformers"):
        if not any(conformer.Is3D() for conformer in given.GetConformers()):
            raise InputError(
                "structure", "the molecule has no 3D conformer; call AddHs, and then EmbedMolecule"
            )
        elements = [_element(atom.GetIdx(), atom.GetSymbol(), "") for atom in given.GetAtoms()]
        given = [Structure(elements, conformer.GetPositions()) for conformer in given.GetConformers()]
    frames = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(each, Structure) or hasattr(each, "get_chemical_symbols") for each in frames):
        return None
    return Ensemble.checked(map(_frame, frames))


def _frame(given: Any) -> tuple[Structure, Floats | None]:
    if isinstance(given, Structure):
        return Structure(given.elements, given.positions, residues=given.residues), None
    elements = [
        _element(number, symbol, symbol) for number, symbol in enumerate(given.get_chemical_symbols())
    ]
    return Structure(elements, given.positions), given.cell.array * given.pbc[:, None]


def _element(number: int, name: str, given: str) -> str:
    """A force field's CA is a carbon and its HG a hydrogen, so a name in capitals is read by its first
    letter."""
    letters, given = re.sub(r"^[^A-Za-z]*|[^A-Za-z].*$", "", name), given.capitalize()
    if given in NUMBERS and (given in _NO_ATOM_TYPE or len(given) == 1 or given[0] != letters[:1].upper()):
        return given
    two = letters[:2].capitalize()
    is_atom_type = two[:1] in "HCNOSP" and letters[:2] != two and two not in _NO_ATOM_TYPE
    if (element := two if two in NUMBERS and not is_atom_type else two[:1]) not in NUMBERS:
        reason = f"atom {number} is called {name[:20]!r}, which names no element; remove any virtual sites"
        raise InputError("structure", reason)
    return element
