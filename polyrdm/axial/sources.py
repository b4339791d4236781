"""Training data, served one environment type at a time so that memory does not grow with the rows."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike
from pyscf import lib

from polyrdm.axial.decay import MAX_REACH
from polyrdm.axial.descriptor import Descriptor, Singles, channel_count, variable_table
from polyrdm.axial.environments import Environment, Occurrence, Scheme, Typing
from polyrdm.axial.overlap import overlap
from polyrdm.axial.symmetry import Symmetry
from polyrdm.chain import as_chain
from polyrdm.cost import Cost
from polyrdm.dataset import Dataset, Part
from polyrdm.level import Level
from polyrdm.sparse import BlockSparse, Layout, Place
from polyrdm.sparse.natural_orbitals import nearest_idempotent
from polyrdm.types import Floats

Target = Literal["rdm1", "remainder", "cumulant"]
"""What is fitted. If a correlated D is split, `rdm1` is its idempotent part and `remainder` the rest."""
RANKS: dict[Target, int] = {"rdm1": 2, "remainder": 2, "cumulant": 4}

CHUNK = 2**23
"""Elements read or held at once."""
_MOST_IN_MEMORY = 8 * CHUNK


class Source:
    """The first `count` rows of a dataset's part."""

    def __init__(self, dataset: Dataset, part: Part, count: int, symmetry: Symmetry, split: bool) -> None:
        self.part, self.count, self.distances = part, count, part.geometries[:count]
        self.chain = as_chain(part.structure)
        self.labels = [operation.apply(self.chain.sequence) for operation in symmetry.operations]
        self._level: Level = dataset.level
        self._symmetry, self._split = symmetry, split
        self._band = Layout.band(part.sizes, 2, MAX_REACH)

    @property
    def cost(self) -> Cost:
        """Of its `table`, and of its blocks, which go to disk if they are many."""
        operations, elements = (
            self._symmetry.operations,
            (1 + self._split) * self.count * int(self._band.offsets[-1]),
        )
        table = 4 * len(operations) * channel_count(operations) * len(self.chain) * self.count
        return Cost(
            0, table + 8 * min(elements, _MOST_IN_MEMORY), 8 * elements * (elements >= _MOST_IN_MEMORY)
        )

    @cached_property
    def table(self) -> Singles:
        chain = self.chain
        return variable_table(
            chain.sequence, chain.nominal, self.distances, range(len(chain)), self._symmetry.operations
        )

    def matrix(self, row: int) -> BlockSparse:
        return BlockSparse(self._band, self._matrices["rdm1"][row])

    def blocks(self, target: Target, place: Place, rows: slice) -> Floats:
        """[rows, *shape], for a place that is stored."""
        if target == "cumulant":
            (blocks,) = self.part.cumulant_blocks([place], rows)
        else:
            number = self._band.index[place]
            blocks = self._matrices[target][rows, slice(*self._band.offsets[number : number + 2])]
        return blocks.reshape(-1, *self._band.shape(place))

    @cached_property
    def _matrices(self) -> dict[Target, Floats]:
        """[rows, values] in the layout of the band. Datasets are stored by row, but read here by block."""
        size, targets = self._band.n_orbitals, list(RANKS)[: 1 + self._split]
        positions = lib.square_mat_in_trilu_indices(size)
        order = BlockSparse.from_dense(positions, self._band).values.astype(int)
        stored = np.result_type(self.part.arrays["rdm1_tril"].dtype, np.float32)
        matrices = _scratch((len(targets), self.count, len(order)), float if self._split else stored)
        for rows in _slices(self.count, CHUNK // size**2):
            triangles = self.part.rdm1_tril(rows)
            matrices[0, rows] = triangles.take(order, axis=1, mode="clip")
            for row, triangle in enumerate(triangles if self._split else (), start=rows.start):
                metric = overlap(self.chain.at(self.distances[row]), self._level).dense()
                idempotent = BlockSparse.from_dense(
                    nearest_idempotent(triangle[positions], metric), self._band
                )
                matrices[:, row] = idempotent.values, matrices[0, row] - idempotent.values
        return dict(zip(targets, matrices, strict=True))


@dataclass(frozen=True, eq=False)
class Instances:
    """Every occurrence of one type in the training data."""

    environment: Environment
    members: list[tuple[Source, Occurrence]]

    def __len__(self) -> int:
        return sum(source.count for source, _ in self.members)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of a block, in the type's orientation."""
        source, occurrence = self.members[0]
        return tuple(int(source.part.sizes[occurrence.place[axis]]) for axis in occurrence.axes)

    def values(self, descriptor: Descriptor, symmetry: Symmetry) -> list[Singles]:
        """For each member, its variables, [variables, rows]."""
        channels = channel_count(symmetry.operations)
        return [
            source.table[
                descriptor.rows(np.array([o.operation]), np.array([o.anchor]), channels, len(source.chain))[
                    :, 0
                ]
            ]
            for source, o in self.members
        ]

    def blocks(self, target: Target, symmetry: Symmetry) -> Iterator[Floats]:
        """Chunks [samples, elements] in the type's orientation, in the order of `values`."""
        most = max(CHUNK // prod(self.shape), 1)
        held: list[Floats] = []
        for source, (place, operation, _, axes) in self.members:
            names = [source.chain.sequence[block] for block in place]
            for rows in _slices(source.count, most):
                if sum(map(len, held)) + rows.stop - rows.start > most:
                    yield np.vstack(held, dtype=float)
                    held = []
                turned = symmetry.turn(source.blocks(target, place, rows), operation, names)
                held.append(turned.transpose(0, *np.add(axes, 1)).reshape(len(turned), -1))
        yield np.vstack(held, dtype=float)


def find_instances(
    sources: Iterable[Source], rank: int, reach: int, scheme: Scheme, symmetry: Symmetry
) -> Sequence[Instances]:
    members = defaultdict(list)
    for source in sources:
        typing = Typing(source.chain.sequence, scheme, symmetry.operations)
        places = Layout.band(source.part.sizes, rank, reach).index
        found = [
            (environment, o)
            for place in places
            for environment, every in typing.options(place)
            for o in every
        ]
        for environment, occurrence in sorted(found, key=lambda pair: pair[1].anchor):
            members[environment].append((source, occurrence))
    return [Instances(environment, found) for environment, found in members.items()]


def _slices(count: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + max(size, 1), count)) for start in range(0, count, max(size, 1)))


def _scratch(shape: tuple[int, ...], dtype: DTypeLike) -> Floats:
    """An array that is kept in a temporary file if it is large."""
    if np.prod(shape) < _MOST_IN_MEMORY:
        return np.empty(shape, dtype)
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))
