"""D from the operator. A small structure is one tile, and a large one is cut into tiles of near atoms."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor

import numpy as np
from pyscf import lib
from scipy import sparse
from threadpoolctl import ThreadpoolController

from polyrdm.flexible.info import MOST_DIAGONALISED
from polyrdm.flexible.operator import Operator
from polyrdm.flexible.pairs import CUTOFF
from polyrdm.flexible.terms import to_spherical
from polyrdm.level.molecule import atom_sizes, block_sizes, n_electrons
from polyrdm.sparse import BlockSparse, Layout
from polyrdm.sparse.projection import NEGLIGIBLE, diagonalised, expanded
from polyrdm.sparse.tiles import Tiles
from polyrdm.structure import Structure
from polyrdm.structure.space import compact_groups, pairs_within
from polyrdm.types import Ints

_SIDE = 96
_REACH = 8.0
"""Ångström, beyond which orbitals do not overlap."""
_EMPTY_LEVEL = 1.0
"""Hartree: that of the rows which only fill up the last tile."""
_SMALLEST = 1e-7, 2e-6
"""A block with no larger element is not stored: of one tile, and of many."""
_BLOCKS_AT_ONCE = 2**16
_BLAS = ThreadpoolController().select(user_api="blas")


class Solution:
    """`leverages` is by atom, `gap` in hartree, and `squares` about the squared norm of what D lost to
    sparsity."""

    def __init__(self, operator: Operator, structure: Structure) -> None:
        level, sizes = operator.level, atom_sizes(structure, operator.level)
        self._sizes, self._whole = block_sizes(structure, level), sizes.sum() <= MOST_DIAGONALISED
        order = (
            np.arange(len(sizes))
            if self._whole
            else np.concatenate(list(compact_groups(structure.positions, 4)))
        )
        ordered = Structure(
            np.take(structure.elements, order).tolist(),
            structure.positions[order],
            np.sort(order.argsort()[structure.bonds]),
        )
        self._rows = Layout(sizes, np.empty((0, 2), int)).orbitals(order).argsort()
        side, filled = int(sizes.sum()) if self._whole else _SIDE, n_electrons(structure, level) // 2
        fock, overlap, half = (
            Tiles.zeros(_near(ordered, sizes[order], side, reach), side) for reach in (_REACH, _REACH, CUTOFF)
        )
        with ThreadPoolExecutor(lib.num_threads()) as pool:
            with _BLAS.limit(limits=1):
                self.leverages = operator.fill(ordered, fock, overlap, half, pool)[order.argsort()]
            spare = np.arange(sizes.sum(), len(fock.tile))
            fock.values.flat[fock.places(spare, spare)], overlap.values.flat[overlap.places(spare, spare)] = (
                _EMPTY_LEVEL,
                1,
            )
            if not self._whole:
                fock, overlap, half = (
                    each._replace(values=each.values.astype(np.float32)) for each in (fock, overlap, half)
                )
            with _BLAS.limit(limits=None if self._whole else 1):
                spherical = to_spherical(ordered, level) if level.cartesian else None
                fock = _with_blocks(
                    fock, overlap, half, spherical, 0 if self._whole else NEGLIGIBLE / 100, pool
                )
                del half
                found = (
                    diagonalised(fock, overlap, filled)
                    if self._whole
                    else expanded(fock, overlap, filled, pool)
                )
        self._rdm1, self.gap, self.squares = found
        self.trace = float(
            sum(np.vdot(ours.astype(float), theirs) for ours, theirs in self._rdm1.pairs(overlap))
        )

    def pieces(self, every: bool) -> Iterator[BlockSparse]:
        """D in the structure's own order: `every` block of it, or those that matter."""
        rdm1, count = self._rdm1, len(self._sizes)
        on = sparse.csr_array(
            (
                np.ones(len(self._rows), bool),
                (np.repeat(np.arange(count), self._sizes), rdm1.tile[self._rows]),
            )
        )
        reached = sparse.csr_array(np.ones_like(rdm1.slots, bool) if every else rdm1.slots > 0) @ on.T
        step = max(_BLOCKS_AT_ONCE * len(rdm1.slots) // reached.nnz, 1)
        for start in range(0, count, step):
            rows, columns = (on[start : start + step] @ reached).sorted_indices().nonzero()
            places = np.column_stack([start + rows, columns]).astype(np.intp)[start + rows <= columns]
            piece = rdm1.gathered(Layout(self._sizes, places), self._rows)
            largest = np.maximum.reduceat(abs(piece.values), piece.layout.offsets[:-1])
            yield piece if every else piece.only(largest > _SMALLEST[not self._whole])


def _near(structure: Structure, sizes: Ints, side: int, reach: float) -> np.ndarray:
    """[tiles, tiles]: those that hold two atoms within `reach` ångström."""
    count = -(-int(sizes.sum()) // side)
    stored = np.eye(count, dtype=bool)
    if count > 1:
        ends = np.array([sizes.cumsum() - sizes, sizes.cumsum() - 1]) // side
        first, second = pairs_within(structure.positions, np.full(len(sizes), reach / 2)).T
        stored[ends[:, None, first], ends[:, second]] = stored[tuple(ends)] = True
    return np.asarray(stored | stored.T)


def _with_blocks(
    fock: Tiles,
    overlap: Tiles,
    half: Tiles,
    spherical: sparse.coo_array | None,
    negligible: float,
    pool: Executor,
) -> Tiles:
    """F + S M S. In a cartesian basis, `spherical` takes M's functions to the orbitals."""
    left = right = overlap
    if spherical is not None:
        turning = Tiles.zeros(half.slots > 0, half.side, half.values.dtype)
        turning.values.flat[turning.places(*spherical.coords)] = spherical.data
        right = (left := overlap.times(turning, negligible, pool)).transposed
    whole = half._replace(values=half.values.copy())
    stored = half.slots > 0
    whole.values[half.slots[stored]] += half.values[half.slots.T[stored]].mT
    return left.times(whole.times(right, negligible, pool), negligible, pool, symmetric=True, plus=fock)
