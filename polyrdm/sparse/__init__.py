"""The block-sparse tensor that holds 1-RDMs and cumulants alike."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from polyrdm.types import Floats, Ints

Place = tuple[int, ...]
"""The building block of each index of a tensor: (a, b) or (a, b, c, d)."""

INDEX_SYMMETRIES: dict[int, tuple[tuple[int, ...], ...]] = {
    2: ((0, 1), (1, 0)),
    4: ((0, 1, 2, 3), (1, 0, 3, 2), (2, 3, 0, 1), (3, 2, 1, 0)),
}
"""By rank, the transpositions that change nothing: D[pq] = D[qp], L[pqrs] = L[qpsr] = L[rspq] = L[srqp]."""


_MOST_LOOKED_UP = 2**17
"""Elements. A table of so many stays in the cache, and is quicker than moving blocks."""


def images(place: Place) -> dict[Place, tuple[int, ...]]:
    """Every place that holds the same numbers as this one, with the transposition that gives its block."""
    return {tuple([place[axis] for axis in axes]): axes for axes in reversed(INDEX_SYMMETRIES[len(place)])}


@lru_cache
def patterns(rank: int, reach: int) -> Ints:
    """[count, rank]: the stored places whose first index is block 0, spanning at most `reach` steps."""
    places = ((0, *rest) for rest in product(range(reach + 1), repeat=rank - 1))
    return np.array([place for place in places if place == min(images(place))])


class Alike(NamedTuple):
    """Blocks of one shape: where each begins among the values, and along each axis of the dense tensor."""

    shape: tuple[int, ...]
    offsets: Ints
    corners: tuple[Ints, ...]


@dataclass(frozen=True, eq=False)
class Layout:
    """Which blocks a tensor stores, and where.

    `sizes` is [building blocks], the orbitals of each. `places` is [stored blocks, rank], sorted. Of places
    that `images` makes equal only the least is stored, so a place's first index is its smallest.
    """

    sizes: Ints
    places: Ints

    @classmethod
    def band(
        cls, sizes: Sequence[int] | Ints, rank: int, reach: int | None, first: range | None = None
    ) -> Layout:
        """Every block that spans at most `reach` steps (None: all), or only those that start in `first`."""
        count = len(sizes)
        shapes = patterns(rank, count - 1 if reach is None else min(reach, count - 1))
        starts = np.arange(count) if first is None else np.array(first)
        places = (starts[:, None, None] + shapes).reshape(-1, rank)
        return cls(np.asarray(sizes), places[places.max(axis=1) < count])

    @classmethod
    def join(cls, pieces: Sequence[Layout]) -> Layout:
        return cls(pieces[0].sizes, np.concatenate([piece.places for piece in pieces]))

    @property
    def rank(self) -> int:
        return int(self.places.shape[1])

    @property
    def n_orbitals(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def starts(self) -> Ints:
        """[building blocks + 1]: the first orbital of each."""
        return np.concatenate([[0], np.cumsum(self.sizes)])

    @cached_property
    def offsets(self) -> Ints:
        """[stored blocks + 1]: where each begins among the values."""
        return np.concatenate([[0], np.cumsum(self.sizes[self.places].prod(axis=1))])

    @cached_property
    def rows(self) -> Ints:
        """[building blocks + 1]: the first stored block that starts on each."""
        return np.searchsorted(self.places[:, 0], np.arange(len(self.sizes) + 1))

    @cached_property
    def index(self) -> dict[Place, int]:
        return {tuple(place): number for number, place in enumerate(self.places.tolist())}

    @cached_property
    def alike(self) -> list[Alike]:
        return _by_shape(self.sizes, self.places, self.offsets[:-1])

    @property
    def is_small(self) -> bool:
        return bool(self.n_orbitals**self.rank <= _MOST_LOOKED_UP)

    @cached_property
    def sources(self) -> Ints:
        """For each element of the dense tensor, its value's number from 1, or 0 if it is not stored."""
        numbered = BlockSparse(self, np.arange(1.0, self.offsets[-1] + 1))
        return numbered.dense(np.zeros((self.n_orbitals,) * self.rank)).astype(np.intp)

    @cached_property
    def regions(self) -> list[tuple[slice, ...]]:
        """Where each stored block lies in the dense tensor."""
        starts, stops = self.starts[self.places].tolist(), self.starts[self.places + 1].tolist()
        return [tuple(map(slice, *ends, strict=True)) for ends in zip(starts, stops, strict=True)]

    @cached_property
    def copies(self) -> Ints:
        """[stored blocks]: how many blocks of the dense tensor each stands for."""
        fixed = [(self.places[:, axes] == self.places).all(axis=1) for axes in INDEX_SYMMETRIES[self.rank]]
        return np.asarray(len(fixed) // np.sum(fixed, axis=0))

    def shape(self, place: Place) -> tuple[int, ...]:
        return tuple(int(self.sizes[block]) for block in place)

    def orbitals(self, blocks: Ints) -> Ints:
        """Those of some building blocks, in their order."""
        sizes = self.sizes[blocks]
        return np.asarray(np.repeat(self.starts[blocks + 1] - sizes.cumsum(), sizes) + np.arange(sizes.sum()))

    def slices(self, place: Place) -> tuple[slice, ...]:
        """Where a block lies in the dense tensor."""
        return tuple(slice(self.starts[block], self.starts[block + 1]) for block in place)


@lru_cache(maxsize=32)
def matrix_band(sizes: tuple[int, ...], reach: int, first: range | None = None) -> Layout:
    """`Layout.band` for a matrix, kept: windows and conformations of one chain ask for the same few."""
    return Layout.band(sizes, 2, reach, first)


@dataclass(frozen=True, eq=False)
class BlockSparse:
    """A spin-traced 1-RDM D[pq] or cumulant L[pqrs] in the atomic-orbital basis, in PySCF's order.

    `values` is flat: the blocks of `layout.places` one after another, each in C order. All else is zero.
    A long chain's tensor travels as pieces: instances with the same `sizes` and successive `places`.
    """

    layout: Layout
    values: Floats

    @classmethod
    def from_dense(cls, dense: Floats, layout: Layout) -> BlockSparse:
        values = np.empty(layout.offsets[-1], dense.dtype)
        for shape, offsets, corners in layout.alike:
            _boxes(values, (prod(shape),))[offsets] = _boxes(dense, shape)[corners].reshape(len(offsets), -1)
        return cls(layout, values)

    @classmethod
    def join(cls, pieces: Sequence[BlockSparse]) -> BlockSparse:
        return pieces[0].followed_by(pieces[1:]) if pieces[1:] else pieces[0]

    def followed_by(self, pieces: Sequence[BlockSparse]) -> BlockSparse:
        layouts, values = zip(*((piece.layout, piece.values) for piece in (self, *pieces)), strict=True)
        return BlockSparse(Layout.join(layouts), np.concatenate(values))

    def at(self, layout: Layout) -> BlockSparse:
        """The same blocks in other places."""
        return BlockSparse(layout, self.values)

    def starting_in(self, start: int, stop: int) -> BlockSparse:
        """The piece whose places begin on blocks `start` to `stop - 1`, as a view."""
        layout = self.layout
        first, last = layout.rows[[start, stop]]
        if last - first == len(layout.places):
            return self
        values = self.values[layout.offsets[first] : layout.offsets[last]]
        return BlockSparse(Layout(layout.sizes, layout.places[first:last]), values)

    def only(self, kept: NDArray[np.bool_]) -> BlockSparse:
        """Without the stored blocks that are not `kept`."""
        layout = self.layout
        values = self.values[np.repeat(kept, np.diff(layout.offsets))]
        return BlockSparse(Layout(layout.sizes, layout.places[kept]), values)

    def blocks(self) -> Iterator[tuple[Place, Floats]]:
        """The stored blocks, as views."""
        for place in self.layout.index:
            yield place, self.block(place)

    def stored(self, number: int) -> Floats:
        layout = self.layout
        return self.values[layout.offsets[number] : layout.offsets[number + 1]].reshape(
            layout.sizes[layout.places[number]]
        )

    def block(self, place: Place) -> Floats:
        """Any block, stored or not, with its axes in the order of `place`."""
        layout = self.layout
        stored = min(images(place))
        if (number := layout.index.get(stored)) is None:
            return np.zeros(layout.shape(place))
        return self.stored(number).transpose(images(stored)[place])

    def squared_distance(self, other: BlockSparse | None = None) -> float:
        """From another tensor or from zero, summed over every element of the dense ones."""
        places = self.layout.index | (other.layout.index if other else {})
        differences = ((place, self.block(place) - (other.block(place) if other else 0)) for place in places)
        return float(sum(len(images(place)) * np.vdot(each, each) for place, each in differences))

    def contractions(self, metric: Floats) -> Iterator[tuple[Floats, Floats]]:
        """Of each stored block of a cumulant with a matrix [m, m]: over rs as [pq], and over pq as [rs]."""
        for number, (p, q, r, s) in enumerate(self.layout.regions):
            block = self.stored(number).reshape(metric[p, q].size, -1)
            yield block @ metric[r, s].ravel(), metric[p, q].ravel() @ block

    def add_products(self, products: Iterable[tuple[int, Floats, Floats]]) -> None:
        """To the stored block of each number, in place, the product of [pq, any] and [any, rs]."""
        for number, left, right in products:
            block = self.stored(number)
            block += (left @ right).reshape(block.shape)

    def dense(self, out: Floats | None = None) -> Floats:
        """[m, m] or [m, m, m, m]. Given `out`, only the stored blocks and their images are written to it."""
        layout = self.layout
        if out is None and layout.is_small:
            return np.append(0.0, self.values).take(layout.sources)
        return self._scatter(
            layout.alike, np.zeros((layout.n_orbitals,) * layout.rank) if out is None else out
        )

    def among(self, blocks: Ints) -> Floats:
        """The dense part that lies on some building blocks, in their order. The others cost no time."""
        layout, order = self.layout, np.argsort(blocks)
        spans = layout.rows[blocks].tolist(), layout.rows[blocks + 1].tolist()
        stored = np.concatenate(list(map(np.arange, *spans, strict=True)))
        places = order.take(np.searchsorted(blocks[order], layout.places[stored]), mode="clip")
        inside, sizes = (blocks[places] == layout.places[stored]).all(axis=1), layout.sizes[blocks]
        alike = _by_shape(sizes, places[inside], layout.offsets[stored[inside]])
        return self._scatter(alike, np.zeros((sizes.sum(),) * layout.rank))

    def _scatter(self, groups: list[Alike], dense: Floats) -> Floats:
        for shape, offsets, corners in groups:
            blocks = _boxes(self.values, (prod(shape),))[offsets].reshape(-1, *shape)
            for axes in reversed(INDEX_SYMMETRIES[dense.ndim]):
                _boxes(dense.transpose(axes), shape)[corners] = blocks
        return dense


def _by_shape(sizes: Ints, places: Ints, offsets: Ints) -> list[Alike]:
    shapes, corners = sizes[places], (np.cumsum(sizes) - sizes)[places]
    codes = shapes @ (sizes.max() + 1) ** np.arange(places.shape[1])
    groups = (np.flatnonzero(codes == code) for code in np.unique(codes))
    return [
        Alike(tuple(shapes[group[0]].tolist()), offsets[group], tuple(corners[group].T)) for group in groups
    ]


def _boxes(array: Floats, shape: tuple[int, ...]) -> Floats:
    """[*corners, *shape]: a view of every box of a shape, so that one indexing moves many blocks."""
    corners = tuple(whole - part + 1 for whole, part in zip(array.shape, shape, strict=True))
    return as_strided(array, corners + shape, array.strides * 2)
