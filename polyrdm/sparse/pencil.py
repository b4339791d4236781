"""The solutions of F C = S C e near the gap, and how all of them are spread, from tiles in linear time."""

from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from polyrdm.sparse.lanczos import tridiagonalised
from polyrdm.sparse.levels import NEAR_GAP, Side
from polyrdm.sparse.natural_orbitals import diagonalised
from polyrdm.sparse.products import applied
from polyrdm.sparse.tile_kernels import SIDE, Factor
from polyrdm.types import Floats, Ints

_STEPS, _ROUGH = 56, 1e-4


class Pencil(NamedTuple):
    """F and S, with a `factor` L such that L S Lᵀ = 1."""

    fock: Factor
    overlap: Factor
    factor: Factor
    pool: Executor

    def ritz(self, vectors: np.ndarray) -> tuple[Floats, Floats]:
        """Values, rising, and populations [rows, n] of the strong directions of vectors in L's basis.

        The weak ones are what truncation left.
        """
        vectors = applied(vectors, self.factor, 0, self.pool)
        energies, duals = (applied(vectors, matrix, 0, self.pool) for matrix in (self.fock, self.overlap))
        squares, axes = np.linalg.eigh((exact := vectors.astype(float)).T @ duals)
        basis = (axes / np.sqrt(abs(squares)))[:, squares > min(1e-3, squares[-1] / 2)]
        values, turn = diagonalised(exact.T @ energies, basis)
        return values, (exact @ turn) * (duals @ turn)

    def side(self, reduced: Factor, root: Factor, middle: float, is_filled: bool, groups: Ints) -> Side:
        """By Lanczos's steps on random vectors, which `root` keeps on one side of the gap.

        There the gap is an end of the spectrum, where the steps resolve most. What leaks through seems to
        lie at `middle`, which should be well inside that side.
        """
        pool, seen, direction = self.pool, list[np.ndarray](), -1 if is_filled else 1

        def kept(vectors: np.ndarray) -> np.ndarray:
            filled = applied(vectors, root, _ROUGH, pool)
            return filled if is_filled else vectors - filled

        def step(vectors: np.ndarray) -> np.ndarray:
            seen.append(vectors)
            return kept(applied(vectors, reduced, _ROUGH, pool) - np.float32(middle) * vectors)

        probes = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (len(groups), SIDE))
        nodes, mixtures, parts = tridiagonalised(step, probes := kept(kept(probes)), _STEPS)
        # Each vector takes the first few nodes, so that together they span the first levels at any size.
        taken = np.arange(_STEPS)[::direction] <= np.arange(SIDE)[:, None] % 4
        shares = np.einsum("psn,pn->sp", mixtures, taken).astype(np.float32)
        energies, populations = self.ritz(kept(sum(map(np.multiply, seen, shares, strict=True), 0 * probes)))

        duals, weights = applied(applied(probes, self.factor, 0, pool), self.overlap, 0, pool), []
        for group in range(groups.max() + 1):
            own = applied(duals * (groups == group)[:, None], self.factor.transposed, 0, pool)
            along = np.array([np.einsum("rp,rp->p", own, vectors) for vectors in seen])
            weights.append((np.einsum("sp,psn->pn", along, mixtures) * parts).ravel() / SIDE)
        near = np.arange(len(energies))[::direction][:NEAR_GAP]
        return Side(energies[near], populations[:, near], nodes.ravel() + middle, np.array(weights))
