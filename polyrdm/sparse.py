"""The block-sparse tensor that holds 1-RDMs and cumulants alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise, product

import numpy as np
from numpy.typing import NDArray

from polyrdm.types import Floats, Ints

Place = tuple[int, ...]
"""The building block of each index of a tensor: (a, b) or (a, b, c, d)."""

INDEX_SYMMETRIES: dict[int, tuple[tuple[int, ...], ...]] = {
    2: ((0, 1), (1, 0)),
    4: ((0, 1, 2, 3), (1, 0, 3, 2), (2, 3, 0, 1), (3, 2, 1, 0)),
}
"""By rank, the transpositions that change nothing: D[pq] = D[qp], L[pqrs] = L[qpsr] = L[rspq] = L[srqp]."""


def images(place: Place) -> dict[Place, tuple[int, ...]]:
    """Every place that holds the same numbers as this one, with the transposition that gives its block."""
    return {tuple(place[axis] for axis in axes): axes for axes in reversed(INDEX_SYMMETRIES[len(place)])}


@lru_cache
def patterns(rank: int, reach: int) -> Ints:
    """[count, rank]: the stored places whose first index is block 0, spanning at most `reach` steps."""
    places = ((0, *rest) for rest in product(range(reach + 1), repeat=rank - 1))
    return np.array([place for place in places if place == min(images(place))])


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
    ) -> "Layout":
        """Every block that spans at most `reach` steps (None: all), or only those that start in `first`."""
        count = len(sizes)
        shapes = patterns(rank, count - 1 if reach is None else min(reach, count - 1))
        starts = np.arange(count) if first is None else np.array(first)
        places = (starts[:, None, None] + shapes).reshape(-1, rank)
        return cls(np.asarray(sizes), places[places.max(axis=1) < count])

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
    def index(self) -> dict[Place, int]:
        return {tuple(place): number for number, place in enumerate(self.places.tolist())}

    @cached_property
    def regions(self) -> list[tuple[slice, ...]]:
        """Where each stored block lies in the dense tensor."""
        first = int(self.places.min(initial=len(self.sizes)))
        spans = [
            slice(*ends) for ends in pairwise(self.starts[first : self.places.max(initial=0) + 2].tolist())
        ]
        return [tuple(spans[block] for block in place) for place in (self.places - first).tolist()]

    @cached_property
    def copies(self) -> Ints:
        """[stored blocks]: how many blocks of the dense tensor each stands for."""
        fixed = [(self.places[:, axes] == self.places).all(axis=1) for axes in INDEX_SYMMETRIES[self.rank]]
        return np.asarray(len(fixed) // np.sum(fixed, axis=0))

    def shape(self, place: Place) -> tuple[int, ...]:
        return tuple(int(self.sizes[block]) for block in place)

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
    def from_dense(cls, dense: Floats, layout: Layout) -> "BlockSparse":
        return cls(layout, np.concatenate([dense[region] for region in layout.regions], axis=None))

    @classmethod
    def join(cls, pieces: Sequence["BlockSparse"]) -> "BlockSparse":
        if len(pieces) == 1:
            return pieces[0]
        layout = Layout(pieces[0].layout.sizes, np.concatenate([piece.layout.places for piece in pieces]))
        return cls(layout, np.concatenate([piece.values for piece in pieces]))

    def starting_in(self, start: int, stop: int) -> "BlockSparse":
        """The piece whose places begin on blocks `start` to `stop - 1`, as a view."""
        layout = self.layout
        first, last = np.searchsorted(layout.places[:, 0], [start, stop])
        if last - first == len(layout.places):
            return self
        values = self.values[layout.offsets[first] : layout.offsets[last]]
        return BlockSparse(Layout(layout.sizes, layout.places[first:last]), values)

    def only(self, kept: NDArray[np.bool_]) -> "BlockSparse":
        """Without the stored blocks that are not `kept`."""
        layout = self.layout
        values = self.values[np.repeat(kept, np.diff(layout.offsets))]
        return BlockSparse(Layout(layout.sizes, layout.places[kept]), values)

    def blocks(self) -> Iterator[tuple[Place, Floats]]:
        """The stored blocks, as views."""
        for place in self.layout.index:
            yield place, self.block(place)

    def flat_blocks(self) -> list[Floats]:
        """The stored blocks, as flat views."""
        return [self.values[start:stop] for start, stop in pairwise(self.layout.offsets.tolist())]

    def block(self, place: Place) -> Floats:
        """Any block, stored or not, with its axes in the order of `place`."""
        layout = self.layout
        stored = min(images(place))
        if (number := layout.index.get(stored)) is None:
            return np.zeros(layout.shape(place))
        values = self.values[layout.offsets[number] : layout.offsets[number + 1]]
        return values.reshape(layout.shape(stored)).transpose(images(stored)[place])

    def dense(self, out: Floats | None = None) -> Floats:
        """[m, m] or [m, m, m, m]. Given `out`, only the stored blocks and their images are written to it."""
        layout = self.layout
        dense = np.zeros((layout.n_orbitals,) * layout.rank) if out is None else out
        views = [dense.transpose(axes) for axes in reversed(INDEX_SYMMETRIES[layout.rank])]
        for region, values in zip(layout.regions, self.flat_blocks(), strict=True):
            block = values.reshape(dense[region].shape)
            for view in views:
                view[region] = block
        return dense
