"""Square matrices cut into equal tiles, of which only those that matter are stored.

If rows that belong together are numbered together, time and memory are linear in the size.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array

from polyrdm.sparse import BlockSparse, Layout
from polyrdm.sparse.compiled import compiled
from polyrdm.types import Floats, Ints


class Tiles(NamedTuple):
    """Tile (i, j) is `values[slots[i, j]]`.

    Slot 0 stands for all that are zero, and a negative one for the transpose of its opposite.
    """

    values: np.ndarray
    slots: np.ndarray

    @classmethod
    def zeros(cls, stored: np.ndarray, side: int, precision: type = float) -> Tiles:
        """A symmetric matrix, to be added to. `stored` [tiles, tiles] marks those that may be."""
        lower = np.tril(stored)
        slots = np.zeros(stored.shape, np.int32)
        slots.T[lower] = -(numbers := np.arange(1, lower.sum() + 1))
        slots[lower] = numbers
        return cls(np.zeros((len(numbers) + 1, side, side), precision), slots)

    @classmethod
    def of(cls, matrix: coo_array, like: Tiles) -> Tiles:
        """Any matrix, in the shape and precision of another."""
        slots, places = np.zeros_like(like.slots), tuple(np.array(matrix.coords) // like.side)
        slots[places] = 1
        slots[slots > 0] = np.arange(1, (count := slots.sum() + 1))
        found = cls(np.zeros((count, like.side, like.side), like.values.dtype), slots)
        found.values.flat[found.places(*matrix.coords)] = matrix.data
        return found

    def add(self, rows: Ints, columns: Ints, block: np.ndarray) -> None:
        """Add to half of a symmetric matrix. What falls on a tile that is not stored is lost."""
        _add(self.values, self.slots, np.divmod(rows, self.side), np.divmod(columns, self.side), block)

    def complete(self) -> None:
        """Make it the sum of what was added and its transpose."""
        self.values[0] = 0
        for slot in self.slots.diagonal():
            self.values[slot] += self.values[slot].T

    @property
    def side(self) -> int:
        return int(self.values.shape[1])

    @property
    def diagonal(self) -> Floats:
        """[tiles, side]."""
        return np.array(self.values.diagonal(0, 1, 2)[np.abs(self.slots.diagonal())], np.float64)

    def places(self, rows: Ints, columns: Ints) -> Ints:
        """Where elements lie among the flat values."""
        (i, row), (j, column) = np.divmod(rows, self.side), np.divmod(columns, self.side)
        slots = self.slots[i, j].astype(np.intp)
        return np.asarray(
            abs(slots) * self.side**2
            + np.where(slots < 0, column * self.side + row, row * self.side + column)
        )

    def trace_with(self, other: Tiles) -> float:
        """That of the product, if both are symmetric."""
        total = 0.0
        for row, (mine, theirs) in enumerate(zip(self.slots, other.slots, strict=True)):
            both = np.flatnonzero((mine > 0) & (theirs > 0))
            total += (self.values[mine[both]] * other.values[theirs[both]]).sum(axis=(1, 2), dtype=float) @ (
                1 + (both != row)
            )
        return total

    def gathered(self, layout: Layout, rows: Ints) -> BlockSparse:
        """The blocks of a layout, whose orbital i is this matrix's `rows[i]`."""
        values = np.empty(layout.offsets[-1])
        _gather(values, self.values, self.slots, np.divmod(rows, self.side), layout.starts, layout.places)
        return BlockSparse(layout, values)


_Index = tuple[Ints, Ints]
"""Of each of some rows, its tile and its place in that."""


@compiled
def _add(values: np.ndarray, slots: np.ndarray, rows: _Index, columns: _Index, block: np.ndarray) -> None:
    for i in range(block.shape[0]):
        for j in range(block.shape[1]):
            if block[i, j]:
                slot, row, column = slots[rows[0][i], columns[0][j]], rows[1][i], columns[1][j]
                values[abs(slot), row if slot > 0 else column, column if slot > 0 else row] += block[i, j]


@compiled
def _gather(
    out: Floats, values: np.ndarray, slots: np.ndarray, index: _Index, starts: Ints, places: Ints
) -> None:
    done = 0
    for place in range(len(places)):
        for i in range(starts[places[place, 0]], starts[places[place, 0] + 1]):
            for j in range(starts[places[place, 1]], starts[places[place, 1] + 1]):
                slot, row, column = slots[index[0][i], index[0][j]], index[1][i], index[1][j]
                out[done] = values[slot, row, column] if slot > 0 else values[-slot, column, row]
                done += 1
