"""Molden: the orbitals, with their energies and occupations."""

from pathlib import Path

from pyscf.tools import molden

from polyrdm.downloads.selection import Selection
from polyrdm.properties.whole import canonical_orbitals


def write(selection: Selection, path: Path) -> None:
    result = selection.result()
    mol = result.molecule()
    energies, occupations, orbitals = canonical_orbitals(result)
    molden.from_mo(mol, path, orbitals, ene=energies, occ=occupations, ignore_h=False)
