"""Molden: the orbitals, with their energies and occupations."""

from pathlib import Path

from pyscf import gto
from pyscf.tools import molden

from polyrdm.downloads.selection import Selection
from polyrdm.errors import InputError
from polyrdm.properties.whole import canonical_orbitals

_HIGHEST_MOMENTUM = 4


def write(selection: Selection, path: Path) -> None:
    result = selection.result("molden")
    mol = result.molecule()
    if mol._bas[:, gto.ANG_OF].max() > _HIGHEST_MOMENTUM:
        raise InputError("format", f"molden cannot hold the h functions of {result.level.basis}; give trexio")
    energies, occupations, orbitals = canonical_orbitals(result)
    molden.from_mo(mol, path, orbitals, ene=energies, occ=occupations, ignore_h=False)
