"""Square matrices cut into equal tiles, of which only those that matter are stored or multiplied.

If rows that belong together are numbered together, time and memory are linear in the size.
"""

from collections.abc import Iterable
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from polyrdm.sparse import BlockSparse, Layout
from polyrdm.sparse.compiled import compiled
from polyrdm.types import Floats, Ints

Piece = tuple[int, int, np.ndarray]
"""A tile's row, its column and its values."""


class Tiles(NamedTuple):
    """Tile (i, j) is `values[slots[i, j]]`. Slot 0 stands for all that are zero.

    `tile` and `within` [rows] say where each row or column lies, which spares kernels a division.
    """

    values: np.ndarray
    slots: np.ndarray
    tile: Ints
    within: Ints

    @classmethod
    def zeros(cls, stored: np.ndarray, side: int, precision: type | np.dtype = float) -> "Tiles":
        """`stored` [tiles, tiles] marks those that may be written to."""
        slots = (stored.cumsum(dtype=np.int32).reshape(stored.shape) * stored).astype(np.int32)
        return cls(
            np.zeros((stored.sum() + 1, side, side), precision),
            slots,
            *np.divmod(np.arange(len(stored) * side), side),
        )

    @property
    def side(self) -> int:
        return int(self.values.shape[1])

    @property
    def norms(self) -> Floats:
        """[tiles, tiles], of Frobenius."""
        flat = self.values.reshape(len(self.values), -1)
        return np.asarray(np.sqrt(np.vecdot(flat, flat), dtype=float)[self.slots])

    @property
    def transposed(self) -> "Tiles":
        return self._replace(values=self.values.mT.copy(), slots=self.slots.T.copy())

    def holding(self, pieces: list[Piece], symmetric: bool = False) -> "Tiles":
        """Another matrix of this shape. If it is `symmetric`, the pieces are those of one triangle."""
        stored = np.zeros(self.slots.shape, bool)
        stored[[row for row, _, _ in pieces], [column for _, column, _ in pieces]] = True
        found = Tiles.zeros(stored | stored.T if symmetric else stored, self.side, self.values.dtype)
        while pieces:
            row, column, values = pieces.pop()
            found.values[found.slots[row, column]] = values
            if symmetric:
                found.values[found.slots[column, row]] = (
                    values.T if row != column else (values + values.T) / 2
                )
        return found

    def places(self, rows: Ints, columns: Ints) -> Ints:
        """Where elements lie among the flat values."""
        slots = self.slots[self.tile[rows], self.tile[columns]].astype(np.intp)
        return np.asarray((slots * self.side + self.within[rows]) * self.side + self.within[columns])

    def trace(self) -> float:
        return float(self.values.diagonal(0, 1, 2)[self.slots.diagonal()].sum(dtype=float))

    def apply(self, vector: np.ndarray) -> np.ndarray:
        (rows, columns), parts = self.slots.nonzero(), vector.astype(self.values.dtype).reshape(-1, self.side)
        found = np.zeros_like(parts)
        np.add.at(found, rows, np.matvec(self.values[1:], parts[columns]))
        return found.ravel()

    def pairs(self, other: "Tiles") -> Iterable[tuple[np.ndarray, np.ndarray]]:
        """Both matrices' values where either has any, a row of tiles at a time."""
        for mine, theirs in zip(self.slots, other.slots, strict=True):
            yield self.values[mine[either := (mine + theirs) > 0]], other.values[theirs[either]]

    def times(
        self,
        other: "Tiles",
        negligible: float,
        pool: Executor,
        symmetric: bool = False,
        scale: float = 1,
        plus: "Tiles | None" = None,
        share: float = 1,
    ) -> "Tiles":
        """`scale` times the product, and a `share` of `plus`, without the tiles whose norm is `negligible`.

        If the answer is known to be `symmetric`, half of it is computed.
        """
        left, right, plus = self.norms, other.norms, plus or self._replace(slots=np.zeros_like(self.slots))

        def row(number: int) -> list[Piece]:
            inner = np.flatnonzero(left[number])
            wanted = left[number, inner, None] * right[inner] > negligible / 10
            columns = np.flatnonzero(wanted.any(axis=0) | (plus.slots[number] > 0))
            columns = columns[columns >= number * symmetric]
            values = plus.values[plus.slots[number, columns]] * self.values.dtype.type(share)
            _add_products(
                values,
                scale,
                self.values,
                self.slots[number, inner],
                other.values,
                other.slots[np.ix_(inner, columns)] * wanted[:, columns],
            )
            kept = np.linalg.norm(values.reshape(len(values), self.side**2), axis=1) > negligible
            return [
                (number, column, tile)
                for column, tile in zip(columns[kept].tolist(), values[kept], strict=True)
            ]

        return self.holding(
            [piece for pieces in pool.map(row, range(len(left))) for piece in pieces], symmetric
        )

    def gathered(self, layout: Layout, rows: Ints) -> BlockSparse:
        """The blocks of a layout, whose orbital i is this matrix's `rows[i]`."""
        values = np.empty(layout.offsets[-1])
        _gather(values, self, rows, layout.starts, layout.places)
        return BlockSparse(layout, values)


@compiled
def add_to(matrix: Tiles, row: int, column: int, value: float) -> None:
    """What falls on a tile that is not stored goes to slot 0, which the caller clears."""
    matrix.values[
        matrix.slots[matrix.tile[row], matrix.tile[column]], matrix.within[row], matrix.within[column]
    ] += value


@compiled
def _add_products(
    out: np.ndarray,
    scale: float,
    left: np.ndarray,
    firsts: np.ndarray,
    right: np.ndarray,
    seconds: np.ndarray,
) -> None:
    product, total = np.empty_like(left[0]), out.reshape(len(out), left[0].size)
    flat, factor = product.ravel(), out.dtype.type(scale)
    for column in range(len(out)):
        for inner in range(len(firsts)):
            if seconds[inner, column]:
                np.dot(left[firsts[inner]], right[seconds[inner, column]], product)
                for element in range(len(flat)):
                    total[column, element] += factor * flat[element]


@compiled
def _gather(values: Floats, matrix: Tiles, rows: Ints, starts: Ints, places: Ints) -> None:
    done = 0
    for place in range(len(places)):
        for i in rows[starts[places[place, 0]] : starts[places[place, 0] + 1]]:
            for j in rows[starts[places[place, 1]] : starts[places[place, 1] + 1]]:
                values[done] = matrix.values[
                    matrix.slots[matrix.tile[i], matrix.tile[j]], matrix.within[i], matrix.within[j]
                ]
                done += 1
