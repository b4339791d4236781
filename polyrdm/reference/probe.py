"""Whether a 1-RDM is of a given level, judged on one atom in a tenth of a second, at any size.

A converged Fock matrix mixes no filled orbital with an empty one. For a core orbital that takes only the
atom and its neighbours to test, and the core's shape differs from level to level.
"""

import numpy as np
from pyscf import gto

from polyrdm.level import Level
from polyrdm.level.molecule import molecule
from polyrdm.reference.mean_field import MeanField
from polyrdm.structure import Structure
from polyrdm.types import Floats

_NEIGHBOURS = 2.0
"""Ångström."""
_TOLERANCE = 3e-3
"""Hartree. B3LYP's matrices of carbon give 1e-3 at B3LYP, 5e-3 at PBE0, 1e-2 at PBE and 5e-2 at HF."""


def core_is_converged(structure: Structure, level: Level, rdm1: Floats) -> bool:
    """False also if no atom has a core."""
    mol, numbers, positions = molecule(structure, level), structure.numbers, structure.positions
    (cored,) = np.nonzero((numbers > 2) & (mol.atom_charges() == numbers))
    if not len(cored):
        return False
    atom = cored[abs(numbers[cored] - 6).argmin()]
    (near,) = np.nonzero(np.linalg.norm(positions - positions[atom], axis=1) < _NEIGHBOURS)
    cluster = molecule(structure.part(near), level)
    cluster.charge, cluster.spin = cluster.spin, 0
    field = MeanField(cluster, level.model_copy(update={"auxbasis": None, "grid_level": 1}))
    to_cluster = field.basis @ field.basis.T @ gto.intor_cross("int1e_ovlp", cluster, mol)

    first, overlap = mol.aoslice_by_atom()[atom, 2], mol.intor_symmetric("int1e_ovlp")
    filled = rdm1 @ overlap[first] / 2
    empty = (np.arange(len(rdm1)) == first) - filled
    empty /= np.sqrt(empty @ overlap @ empty)
    fock = field.evaluate(to_cluster @ rdm1 @ to_cluster.T)[1]
    return bool(abs((to_cluster @ empty) @ fock @ (to_cluster @ filled)) < _TOLERANCE)
