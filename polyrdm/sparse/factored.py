"""A cumulant whose blocks are kept as a few numbers each, and expanded only when they are read."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from polyrdm.sparse import INDEX_SYMMETRIES, BlockSparse, Layout
from polyrdm.sparse.packed import Core
from polyrdm.types import Floats, Ints

PRODUCTS = 3
"""Two for the sum rule, and one for the energy."""


class Record(NamedTuple):
    """One block: its `scores` times its core, with the `factors` [p, i], [q, j], [r, k] and [s, l] applied,
    plus the product of `left` [pq, PRODUCTS] and `right` [PRODUCTS, rs]."""

    factors: list[np.ndarray]
    left: np.ndarray
    right: np.ndarray
    scores: np.ndarray

    @classmethod
    def within(cls, numbers: np.ndarray, shape: Sequence[int]) -> Record:
        """Views of a flat array, which holds these parts in this order."""
        p, q, r, s = shape
        parts, start = [], 0
        for rows, columns in ((p, p), (q, q), (r, r), (s, s), (p * q, PRODUCTS), (PRODUCTS, r * s)):
            parts.append(numbers[start : (start := start + rows * columns)].reshape(rows, columns))
        return cls(parts[:4], parts[4], parts[5], numbers[start:])


def numbers_before_scores(shapes: Ints) -> Ints:
    """In the records of blocks of some shapes, [..., 4]."""
    pairs = shapes[..., :2].prod(axis=-1) + shapes[..., 2:].prod(axis=-1)
    return np.asarray(np.square(shapes).sum(axis=-1) + PRODUCTS * pairs)


def record_offsets(layout: Layout, kinds: Ints) -> Ints:
    return np.append(0, np.cumsum(numbers_before_scores(layout.sizes[layout.places]) + kinds[:, 2]))


def through(array: np.ndarray, matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Each of four square matrices [new, old] applied to its index of `array`."""
    a, b, c, d = matrices
    turned = b @ (a @ array.reshape(len(a), -1)).reshape(len(a), len(b), -1)
    return np.reshape((c @ turned.reshape(-1, len(c), len(d))).reshape(-1, len(d)) @ d.T, array.shape)


class Factored(BlockSparse):
    """`numbers` holds each block's `Record`, one after another. `kinds` [stored blocks, 3] gives the key of
    its core, which of `INDEX_SYMMETRIES` transposes that to the block's order, and how many scores it has.

    A block that is its own image is the mean of its transpositions. `values` expands every block.
    """

    def __init__(self, layout: Layout, kinds: Ints, numbers: np.ndarray, cores: Mapping[int, Core]) -> None:
        object.__setattr__(self, "layout", layout)
        self.kinds, self.numbers, self.cores = kinds, numbers, cores
        self.offsets = record_offsets(layout, kinds)

    def __repr__(self) -> str:
        return f"<Factored cumulant of {len(self.kinds)} blocks>"

    @cached_property
    def values(self) -> Floats:
        values = np.empty(self.layout.offsets[-1])
        for number, (start, stop) in enumerate(pairwise(self.layout.offsets)):
            values[start:stop] = self.stored(number).ravel()
        return values

    def followed_by(self, pieces: Sequence[Factored]) -> Factored:  # type: ignore[override]
        every = self, *pieces
        layouts, kinds, numbers = zip(*((p.layout, p.kinds, p.numbers) for p in every), strict=True)
        cores = {key: core for piece in every for key, core in piece.cores.items()}
        return Factored(Layout.join(layouts), np.concatenate(kinds), np.concatenate(numbers), cores)

    def only(self, kept: NDArray[np.bool_]) -> Factored:
        layout, numbers = self.layout, self.numbers[np.repeat(kept, np.diff(self.offsets))]
        return Factored(Layout(layout.sizes, layout.places[kept]), self.kinds[kept], numbers, self.cores)

    def at(self, layout: Layout) -> Factored:
        return Factored(layout, self.kinds, self.numbers, self.cores)

    def stored(self, number: int) -> Floats:
        factors, left, right, _ = self._record(number)
        core, axes = self._core(number)
        block = through(core.transpose(axes), [factor.astype(float) for factor in factors])
        block += (left.astype(float) @ right.astype(float)).reshape(block.shape)
        place = self.layout.places[number]
        # One transposition at a time leaves the mean exactly symmetric.
        for axes in [axes for axes in INDEX_SYMMETRIES[4][1:] if (place[list(axes)] == place).all()][:2]:
            block = (block + block.transpose(axes)) / 2
        return block

    def contractions(self, metric: Floats) -> Iterator[tuple[Floats, Floats]]:
        for number, (p, q, r, s) in enumerate(self.layout.regions):
            (a, b, c, d), left, right, _ = self._record(number)
            first, second = metric[p, q], metric[r, s]
            over_second, over_first = _contracted(*self._core(number), a.T @ first @ b, c.T @ second @ d)
            yield (
                (a @ over_second @ b.T).ravel() + left @ (right @ second.ravel()),
                (c @ over_first @ d.T).ravel() + first.ravel() @ left @ right,
            )

    def add_products(self, products: Iterable[tuple[int, Floats, Floats]]) -> None:
        for number, left, right in products:
            record = self._record(number)
            free = np.flatnonzero(~record.left.any(axis=0))[: len(right)]
            record.left[:, free], record.right[free] = left, right

    def _record(self, number: int) -> Record:
        shape = self.layout.sizes[self.layout.places[number]].tolist()
        return Record.within(self.numbers[self.offsets[number] : self.offsets[number + 1]], shape)

    def _core(self, number: int) -> tuple[Floats, tuple[int, ...]]:
        """With its scores applied, and the axes that would transpose it to the block's order."""
        key, symmetry, count = self.kinds[number].tolist()
        core, scores = self.cores[key], self.numbers[: self.offsets[number + 1]][-count:]
        return (core.columns @ scores).astype(float).reshape(core.shape[1:]), INDEX_SYMMETRIES[4][symmetry]


def _contracted(core: Floats, axes: tuple[int, ...], first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """The transposed core with `second` [k, l], and with `first` [i, j]. Only the small arrays are moved."""
    flip, order = (1, 0) if axes[0] % 2 else (0, 1), slice(None, None, 1 if axes[0] < 2 else -1)
    left, right = (pair.transpose(flip) for pair in (first, second)[order])
    square = core.reshape(left.size, right.size)
    found = (square @ right.ravel()).reshape(left.shape), (left.ravel() @ square).reshape(right.shape)
    over_second, over_first = (each.transpose(flip) for each in found[order])
    return over_second, over_first
