"""The basis sets and core potentials in PySCF's library, looked up by name alone.

PySCF's own loader takes a name for a path if such a file exists, and parses other text as Python.
Here a name only ever selects among the files that PySCF ships.
"""

import re
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

from pyscf import gto
from pyscf.gto.basis import ALIAS, _is_pople_basis, _parse_pople_basis, parse_nwchem, parse_nwchem_ecp
from pyscf.gto.mole import BSE_META
from pyscf.lib.exceptions import BasisNotFoundError

_FOLDER = Path(gto.basis.__file__).parent
# These belong with core potentials, even for light elements, that are not in their own files.
_SEPARATE_POTENTIAL = ("bfd", "ccecp", "ecp", "qavg")
_POPLE_POLARISATION = {"(d)": "*", "(d,p)": "**"}


def library_key(name: str) -> str:
    """The name as PySCF's tables spell it: `6-31G(d)` is `631g*`."""
    key = re.sub("[-_ ]", "", name.lower())
    for brackets, stars in _POPLE_POLARISATION.items():
        key = key.replace(f"g{brackets}", f"g{stars}")
    return key


@cache
def _files() -> dict[str, tuple[str, ...]]:
    entries = {key: (entry,) if isinstance(entry, str) else tuple(entry) for key, entry in ALIAS.items()}
    return {
        key: files
        for key, files in entries.items()
        if files[0].endswith(".dat") and not key.startswith(_SEPARATE_POTENTIAL)
    }


@cache
def _standard_names() -> dict[tuple[str, ...], str]:
    """One name for each set of files: the published one, else the file's own, else PySCF's key."""
    files = _files()
    published = [BSE_META[key][0] for key in files if key in BSE_META]
    stems = [Path(names[-1]).stem for names in files.values()]
    known = [name.lower() for name in (*published, *stems, *files) if library_key(name) in files]
    return {files[library_key(name)]: name for name in reversed(known)}


def standard_name(name: str) -> str:
    """The one spelling of a basis that is stored, so that equal bases have equal names."""
    key = library_key(name)
    if (files := _files().get(key)) is None:
        if _is_composed(key):
            family, bracket, polarisation = key.partition("(")
            return standard_name(family) + bracket + polarisation
        near = get_close_matches(name.lower(), _standard_names().values()) or ["6-31g*", "def2-svp"]
        raise ValueError(f"{name!r} is not a basis in PySCF's library; try {' or '.join(near)}")
    return _standard_names()[files]


def _is_composed(key: str) -> bool:
    """A Pople basis with its polarisation in brackets, which PySCF puts together from several files."""
    if not (_is_pople_basis(key) and re.search(r"g\((\d?[a-z])+(,(\d?[a-z])+)?\)$", key)):
        return False
    known = key.partition("(")[0] in _files()
    return known and all((_FOLDER / file).exists() for element in "HC" for file in _files_of(key, element))


def _files_of(name: str, element: str) -> tuple[str, ...]:
    files = _files().get(key := library_key(name)) or _parse_pople_basis(key, element)
    return (files,) if isinstance(files, str) else files


@cache
def shells(name: str, element: str) -> list[Any]:
    """An element's shells in PySCF's format, or none if the basis does not cover it."""
    try:
        parts = [parse_nwchem.load(str(_FOLDER / file), element, False) for file in _files_of(name, element)]
    except BasisNotFoundError:
        return []
    return [shell for part in parts for shell in part]


@cache
def core_potential(name: str, element: str) -> list[Any]:
    """The potential that the basis was made for, in PySCF's format, or none if it is all-electron."""
    potentials = (parse_nwchem_ecp.load(str(_FOLDER / file), element) for file in _files_of(name, element))
    return next(filter(None, potentials), [])


def describes_core(name: str, element: str) -> bool:
    """False for a valence basis whose core potential is not in the library."""
    if core_potential(name, element):
        return True
    # A function for the 1s shell needs an exponent near Z², or above.
    tightest: float = max(primitive[0] for shell in shells(name, element) for primitive in shell[1:])
    charge: int = gto.charge(element)
    return not gto.mole.bse_predefined_ecp(name, element)[0] and (charge <= 2 or tightest > 0.7 * charge**2)
