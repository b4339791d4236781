"""CCSD's density matrices in the atomic-orbital basis, the cumulant one block at a time."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from pyscf.data.elements import chemcore

from polyrdm.reference.ccsd.adjoint import along
from polyrdm.reference.ccsd.integrals import SINGLE, Integrals, transformed
from polyrdm.reference.ccsd.solver import Derivatives, solve
from polyrdm.reference.ccsd.symmetry import adapted
from polyrdm.reference.iteration import Log
from polyrdm.reference.mean_field import MeanField
from polyrdm.reference.scf import Solution
from polyrdm.sparse import INDEX_SYMMETRIES, BlockSparse, Layout, Place, images
from polyrdm.types import Floats

_TAME_COEFFICIENT = 10


@dataclass(frozen=True, eq=False)
class Correlation:
    """What CCSD adds to HF: `energy` in hartree, `rdm1` [m, m], and the cumulant."""

    energy: float
    rdm1: Floats
    cumulant: BlockSparse
    dropped_squares: float


def active_integrals(field: MeanField, solution: Solution) -> tuple[Integrals, Floats]:
    """With their orbitals [m, active]."""
    frozen = chemcore(field.mol) if field.level.frozen_core else 0
    occupied = solution.filled - frozen
    orbitals, irreps = adapted(field.mol, solution.fock, solution.orbitals[:, frozen:], occupied)
    packed = transformed(field.take_repulsion(), orbitals)
    return Integrals(orbitals.T @ solution.fock @ orbitals, packed, irreps, occupied), orbitals


def correlate(field: MeanField, solution: Solution, layout: Layout, log: Log) -> Correlation:
    """Run CCSD on an HF solution. The field gives up its integrals."""
    integrals, orbitals = active_integrals(field, solution)
    energy, derivatives = solve(integrals, log)
    del integrals
    blocks = _CumulantBlocks(derivatives(), orbitals, layout)
    del derivatives

    values, dropped = np.empty(layout.offsets[-1]), 0.0
    for place in Layout.band(layout.sizes, 4, None).index:
        block = blocks.at(place)
        if (number := layout.index.get(place)) is None:
            dropped += len(images(place)) * float(np.vdot(block, block))
        else:
            values[layout.offsets[number] : layout.offsets[number + 1]] = block.ravel()
    return Correlation(energy, blocks.rdm1, BlockSparse(layout, values), dropped)


class _CumulantBlocks:
    """The normal-ordered 2-RDM is twice the derivative by the integrals. Taking from it the
    antisymmetrised square of the correlation part of D leaves the cumulant."""

    def __init__(self, derivatives: Derivatives, orbitals: Floats, layout: Layout) -> None:
        self._layout = layout
        self.rdm1 = orbitals @ (derivatives.fock + derivatives.fock.T) @ orbitals.T / 2
        # Nearly dependent functions have large coefficients, which would magnify single-precision rounding.
        basis = orbitals.astype(SINGLE) if np.abs(orbitals).max() < _TAME_COEFFICIENT else orbitals
        occupied = len(derivatives.tau)
        self._occupied = basis[:, :occupied]
        self._repulsion = np.stack(
            [along(basis, along(basis, along(basis, x, 0), 1), 2) for x in derivatives.repulsion]
        )
        self._ladder = self._pair_blocks(derivatives.ladder, basis)
        self._tau = self._pair_blocks(derivatives.tau, basis[:, occupied:])

    def at(self, place: Place) -> Floats:
        a, b, c, d = place
        p, q, r, s = self._layout.slices(place)
        ladder = np.tensordot(self._ladder[a, c], self._tau[b, d], (0, 0))
        ladder += np.tensordot(self._tau[a, c], self._ladder[b, d], (0, 0))
        twice = ladder.transpose(0, 2, 1, 3)
        for axes in INDEX_SYMMETRIES[4]:
            first, *rest = ((p, q, r, s)[axis] for axis in axes)
            # Each of these transpositions is its own inverse.
            twice = twice + along(self._occupied[first], self._repulsion[:, *rest], 0).transpose(axes)
        coulomb = self.rdm1[p, q, None, None] * self.rdm1[r, s]
        exchange = self.rdm1[p, None, None, s] * self.rdm1[q, r, None]
        return np.asarray((twice + exchange) / 2 - coulomb)

    def _pair_blocks(self, pairs: np.ndarray, basis: np.ndarray) -> dict[Place, np.ndarray]:
        """[i, j, p, q] in the atomic-orbital basis, as [ij, p, q] for each pair of building blocks."""
        pairs = along(basis, along(basis, pairs.reshape(-1, *pairs.shape[2:]), 2), 1)
        places = product(range(len(self._layout.sizes)), repeat=2)
        return {place: pairs[:, *self._layout.slices(place)].copy() for place in places}
