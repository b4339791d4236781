"""D from the operator. A small structure is one tile, and a large one is cut into tiles of near atoms."""

from collections.abc import Iterator
from concurrent.futures import Executor

import numpy as np
from scipy import sparse

from polyrdm.flexible.info import MOST_DIAGONALISED
from polyrdm.flexible.operator import Operator
from polyrdm.flexible.pairs import CUTOFF
from polyrdm.flexible.terms import to_spherical
from polyrdm.level.molecule import atom_sizes, block_sizes, n_electrons
from polyrdm.properties.spectrum import element_groups
from polyrdm.result import MAX_WHOLE_ORBITALS
from polyrdm.sparse import BlockSparse, Layout
from polyrdm.sparse.compiled import kernel_threads
from polyrdm.sparse.levels import exact_sides
from polyrdm.sparse.products import measured, product
from polyrdm.sparse.projection import NEGLIGIBLE, diagonalised, expanded
from polyrdm.sparse.tile_kernels import SIDE, Factor
from polyrdm.sparse.tiles import Tiles
from polyrdm.structure import Structure
from polyrdm.structure.space import compact_groups, pairs_within
from polyrdm.types import Ints

_REACH = 7.5
"""Ångström, beyond which orbitals do not overlap."""
_EMPTY_LEVEL = 1.0
"""Hartree: that of the rows which only fill up the last tile."""
_SMALLEST = 1e-7, 2e-6
"""A block with no larger element is not stored: of one tile, and of many."""
_BLOCKS_AT_ONCE = 2**16


class Solution:
    """`leverages` is by atom, `gap` in hartree, and `squares` about the squared norm of what D lost to
    sparsity. `sides` are None unless the `spectrum` is wanted."""

    def __init__(
        self, operator: Operator, structure: Structure, threads: int, spectrum: bool = False
    ) -> None:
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
        side, filled = int(sizes.sum()) if self._whole else SIDE, n_electrons(structure, level) // 2
        fock, overlap, blocks = (
            Tiles.zeros(_near(ordered, sizes[order], side, reach), side, float if self._whole else np.float32)
            for reach in (_REACH, _REACH, CUTOFF)
        )
        spare = np.arange(sizes.sum(), fock.diagonal.size)
        for matrix, value in ((fock, _EMPTY_LEVEL), (overlap, 1)):
            matrix.values.flat[matrix.places(spare, spare)] = value / 2
        with kernel_threads(threads) as pool:
            self.leverages = operator.fill(ordered, fock, overlap, blocks, pool)[order.argsort()]
            for matrix in (fock, blocks, overlap):
                matrix.complete()
            spherical = to_spherical(ordered, level) if level.cartesian else None
            groups = np.pad(element_groups(ordered, level), (0, len(spare))) if spectrum else None
            if self._whole:
                left = overlap.values[1] if spherical is None else overlap.values[1] @ spherical
                fock.values[1] += left @ blocks.values[1] @ left.T
                found = diagonalised(*(pair := (fock.values[1], overlap.values[1])), filled)
                found = found._replace(sides=None if groups is None else exact_sides(*pair, filled, groups))
            else:
                whole = _with_blocks(fock, overlap, blocks, spherical, pool)
                fock = Tiles(whole.values, whole.slots)
                del blocks
                found = expanded(whole, measured(overlap), filled, pool, groups)
        self._rdm1, self.gap, self.squares, self.sides = found
        self._fock = fock if sizes.sum() <= MAX_WHOLE_ORBITALS else None
        if self.sides:
            below, above = (side._replace(populations=side.populations[self._rows]) for side in self.sides)
            self.sides = below, above
        self.trace = self._rdm1.trace_with(overlap)

    def fock(self, layout: Layout) -> BlockSparse | None:
        """Those blocks of F, if the structure is small enough to have its orbitals written."""
        return None if self._fock is None else self._fock.gathered(layout, self._rows)

    def pieces(self) -> Iterator[BlockSparse]:
        """The blocks of D that matter, in the structure's own order."""
        rdm1, count = self._rdm1, len(self._sizes)
        on = sparse.csr_array(
            (
                np.ones(len(self._rows), bool),
                (np.repeat(np.arange(count), self._sizes), self._rows // rdm1.side),
            )
        )
        reached = sparse.csr_array(rdm1.slots != 0) @ on.T
        step = max(_BLOCKS_AT_ONCE * len(rdm1.slots) // reached.nnz, 1)
        for start in range(0, count, step):
            rows, columns = (on[start : start + step] @ reached).sorted_indices().nonzero()
            places = np.column_stack([start + rows, columns]).astype(np.intp)[start + rows <= columns]
            piece = rdm1.gathered(Layout(self._sizes, places), self._rows)
            largest = np.maximum.reduceat(abs(piece.values), piece.layout.offsets[:-1])
            yield piece.only(largest > _SMALLEST[not self._whole])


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
    fock: Tiles, overlap: Tiles, blocks: Tiles, spherical: sparse.coo_array | None, pool: Executor
) -> Factor:
    """F + S M S. In a cartesian basis, `spherical` takes M's functions to the orbitals."""
    left, negligible = measured(overlap), NEGLIGIBLE / 30
    if spherical is not None:
        left = product([left, measured(Tiles.of(spherical, overlap))], negligible, pool)
    return product(
        [left, measured(blocks), left.transposed], negligible, pool, symmetric=True, plus=measured(fock)
    )
