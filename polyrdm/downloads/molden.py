"""Molden: the natural orbitals and their occupations."""

from pathlib import Path

import numpy as np
from pyscf import gto
from pyscf.tools import molden

from polyrdm.downloads.selection import Selection
from polyrdm.errors import InputError
from polyrdm.properties.whole import leading_orbitals

_HIGHEST_MOMENTUM = 4


def write(selection: Selection, path: Path) -> None:
    """Natural orbitals have no energies, so the file gives them all as zero."""
    result = selection.result("molden")
    mol = result.molecule()
    if mol._bas[:, gto.ANG_OF].max() > _HIGHEST_MOMENTUM:
        raise InputError("format", f"molden cannot hold the h functions of {result.level.basis}; give trexio")
    occupations, orbitals = leading_orbitals(result)
    molden.from_mo(mol, path, orbitals, ene=np.zeros_like(occupations), occ=occupations, ignore_h=False)
