"""Banded matrices whose products run tile by tile in BLAS, in time and memory linear in their size."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import DTypeLike

from polyrdm.sparse import BlockSparse, Layout
from polyrdm.types import Floats

TILE = 96
_FLUSHING = 2.0**-26


@dataclass(frozen=True, eq=False)
class Band:
    """`matrix` is [m, m] and indexes like a dense one, but only within `width` tiles of the diagonal.

    The rest is zero and has no memory of its own: the rows overlap there.
    """

    matrix: Floats
    width: int

    @classmethod
    def zeros(cls, size: int, width: int, precision: DTypeLike = float) -> Band:
        step = min(size, (2 * width + 1) * TILE)
        memory = np.zeros((size - 1) * step + size, precision)
        return cls(as_strided(memory, (size, size), (step * memory.itemsize, memory.itemsize)), width)

    @classmethod
    def of(cls, tensor: BlockSparse, width: int = 0) -> Band:
        """A symmetric matrix, in a band at least `width` tiles wide."""
        width = max(width, tiles_spanned(tensor.layout))
        if tensor.layout.is_small:
            return cls(tensor.dense(), width)
        band = cls.zeros(tensor.layout.n_orbitals, width)
        tensor.dense(out=band.matrix)
        return band

    def strips(self) -> Iterator[Floats]:
        """The band, one row of tiles at a time, as views."""
        return (self.matrix[region] for region in self._regions())

    def single(self) -> Band:
        """In single precision, whose products take half the time."""
        band = Band.zeros(len(self.matrix), self.width, np.float32)
        for rough, strip in zip(band.strips(), self.strips(), strict=True):
            # Rounds to 1e-15, since Intel's processors crawl through products that underflow.
            np.add(strip, _FLUSHING, out=rough, casting="same_kind")
            rough -= _FLUSHING
        return band

    def dense(self) -> Floats:
        dense = np.zeros(self.matrix.shape)
        for region in self._regions():
            dense[region] = self.matrix[region]
        return dense

    def apply(self, vectors: Floats) -> Floats:
        """The product with dense columns, [m, count]."""
        return np.vstack([self.matrix[rows, columns] @ vectors[columns] for rows, columns in self._regions()])

    def times(self, other: Band, width: int, symmetric: bool = False) -> Band:
        """The product's tiles within `width`. If it is known to be symmetric, half are computed."""
        size = len(self.matrix)
        product, count = Band.zeros(size, width, self.matrix.dtype), -(-size // TILE)
        for i in range(count):
            rows = slice(i * TILE, (i + 1) * TILE)
            for j in range(i if symmetric else max(i - width, 0), min(i + width + 1, count)):
                columns = slice(j * TILE, (j + 1) * TILE)
                first, last = max(i - self.width, j - other.width, 0), min(i + self.width, j + other.width)
                inner, tile = slice(first * TILE, (last + 1) * TILE), product.matrix[rows, columns]
                np.matmul(self.matrix[rows, inner], other.matrix[inner, columns], out=tile)
                if symmetric:
                    product.matrix[columns, rows] = tile.T if i < j else (tile + tile.T) / 2
        return product

    def _regions(self) -> Iterator[tuple[slice, slice]]:
        side = self.width * TILE
        for row in range(0, len(self.matrix), TILE):
            yield slice(row, row + TILE), slice(max(row - side, 0), row + TILE + side)


def tiles_spanned(layout: Layout) -> int:
    """The width of the narrowest band that holds a matrix's stored blocks."""
    left, right = layout.places.T
    return int(((layout.starts[right + 1] - 1) // TILE - layout.starts[left] // TILE).max())
