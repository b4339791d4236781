"""Point-group symmetry, by which CCSD's large products fall apart into smaller ones."""

import numpy as np
from pyscf import gto
from pyscf.lib.exceptions import PointGroupSymmetryError
from scipy.linalg import sqrtm

from polyrdm.sparse.natural_orbitals import diagonalised
from polyrdm.types import Floats, Ints

_MOST_LEAK = 1e-11
"""The weight that an orbital may have in other irreps: the square of an element that is neglected."""


def adapted(mol: gto.Mole, fock: Floats, orbitals: Floats, filled: int) -> tuple[Floats, Ints]:
    """Canonical orbitals [m, k] of the same two spaces, each within one irrep, and the irreps [k].

    Irreps are those of D2h or a subgroup, numbered so that a product is their exclusive or. Where the state
    lacks the symmetry of the nuclei, the orbitals stay as they are, and all are 0.
    """
    plain = orbitals, np.zeros(orbitals.shape[1], int)
    try:
        mol = mol.copy().build(False, False, symmetry=True, verbose=0)
    except PointGroupSymmetryError:
        return plain
    overlap = mol.intor_symmetric("int1e_ovlp")
    root = sqrtm(overlap).real
    columns, irreps = [], []
    for space in np.hsplit(orbitals, [filled]):
        for irrep in np.unique(np.mod(mol.irrep_id, 10)):
            functions = np.hstack(
                [mol.symm_orb[n] for n in np.flatnonzero(np.mod(mol.irrep_id, 10) == irrep)]
            )
            inside = np.linalg.qr(root @ functions).Q.T @ root @ space
            weights, vectors = np.linalg.eigh(inside.T @ inside)
            if (weights * (1 - weights)).max(initial=0) > _MOST_LEAK:
                return plain
            columns.append(diagonalised(fock, space @ vectors[:, weights > 0.5])[1])
            irreps += [irrep] * columns[-1].shape[1]
    return np.hstack(columns), np.array(irreps)


class Sectors:
    """A tensor [i, a, j, b] as a matrix over (ia) and (jb), which has one block for each irrep."""

    def __init__(self, irreps: Ints, occupied: int) -> None:
        products = irreps[:occupied, None] ^ irreps[occupied:]
        self._shape = products.shape * 2
        self._members = [np.flatnonzero(products == g) for g in np.unique(products)]
        self.sizes = [len(members) for members in self._members]

    def split(self, tensor: np.ndarray) -> list[np.ndarray]:
        square = tensor.reshape(sum(self.sizes), -1)
        if len(self.sizes) == 1:
            return [square]
        return [square.take(members, axis=0).take(members, axis=1) for members in self._members]

    def join(self, blocks: list[np.ndarray]) -> np.ndarray:
        if len(blocks) == 1:
            return blocks[0].reshape(self._shape)
        square = np.zeros((sum(self.sizes),) * 2, blocks[0].dtype)
        for members, block in zip(self._members, blocks, strict=True):
            square[members[:, None], members] = block.reshape(len(members), -1)
        return square.reshape(self._shape)
