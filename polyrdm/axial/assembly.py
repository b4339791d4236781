"""Gluing a tensor together, for any stretch of any chain, from the fits of its blocks' types."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np
from pyscf import lib

from polyrdm.axial.descriptor import Singles, channel_count, variable_table
from polyrdm.axial.environments import Environment, Occurrence, Scheme, Typing, shifted, widened
from polyrdm.axial.fit import Fit
from polyrdm.axial.symmetry import Symmetry
from polyrdm.chain import Chain
from polyrdm.sparse import INDEX_SYMMETRIES, BlockSparse, Layout, Place
from polyrdm.sparse.factored import Factored, Record, numbers_before_scores, record_offsets
from polyrdm.sparse.packed import Core, Packed
from polyrdm.threads import AtOnce, own_threads
from polyrdm.types import Floats, Ints

_FEATURES_AT_ONCE = 2**19
"""About what stays in the processor's cache between being computed and being multiplied."""
_WORTH_THREADS = 2**21
"""Elements of the result."""
_BASIS_ELEMENTS = 2**28
"""About how many are kept unpacked."""


@dataclass(frozen=True, eq=False)
class Geometry:
    """Conformations of one sequence: `distances` is [conformations, blocks - 1], `nominal` [blocks - 1]."""

    sequence: tuple[str, ...]
    nominal: Floats
    distances: Floats

    @classmethod
    def of(cls, chain: Chain, distances: Floats) -> Geometry:
        return cls(chain.sequence, chain.nominal, distances)


@dataclass(frozen=True, eq=False)
class Assembly:
    """Part of a tensor. Its layout counts blocks from the start of the stretch that was asked for.

    `values` is [conformations, values], and `variances` [conformations, stored blocks] is each block's
    expected sum of squared errors. `unmatched` lays out the blocks in range that have no fit. Of a factored
    cumulant, `values` holds the records, and `kinds` and `cores` are as in `Factored`.
    """

    layout: Layout
    values: Floats
    variances: Singles
    unmatched: Layout
    kinds: Ints
    cores: dict[int, Core]

    def tensor(self, row: int) -> BlockSparse:
        if not self.cores:
            return BlockSparse(self.layout, self.values[row])
        used = {key: self.cores[key] for key in np.unique(self.kinds[:, 0]).tolist()}
        return Factored(self.layout, self.kinds, self.values[row], used)


class _Turn(NamedTuple):
    """What takes a type's basis to a block of the chain, whose place counts from its own first index."""

    environment: Environment
    operation: int
    axes: tuple[int, ...]
    names: tuple[str, ...]
    place: Place


class _Group(NamedTuple):
    """A step's blocks that are turned alike: which of them they are, and where their values go."""

    members: slice
    turn: _Turn
    targets: list[slice]


@dataclass(frozen=True, eq=False)
class _Step:
    """The work on one type: the `rows` of its variables, and the `numbers` of its blocks in the layout."""

    fit: Fit
    rows: Ints
    numbers: Ints
    groups: Sequence[_Group]


class Assembler:
    """The fits of one tensor, whose blocks span at most `reach` steps."""

    def __init__(
        self, rank: int, reach: int, fits: dict[Environment, Fit], scheme: Scheme, symmetry: Symmetry
    ) -> None:
        self.rank, self.reach, self.fits = rank, reach, fits
        self._scheme, self._symmetry = scheme, symmetry
        self._keys = {environment: key for key, environment in enumerate(fits)}
        self._cores = {key: fit.basis for key, fit in enumerate(fits.values()) if isinstance(fit.basis, Core)}
        # The windows of a regular chain repeat, and so do requests for one chain.
        self._plan = lru_cache(32)(self._make_plan)
        elements = sum(prod(fit.basis.shape) for fit in fits.values())
        kept = None if self._cores else _BASIS_ELEMENTS * len(fits) // elements + 1
        self._basis = lru_cache(kept)(self._turned_basis)

    def assemble(self, geometry: Geometry, stretch: range, first: range | None = None) -> Assembly:
        """The blocks that lie within a stretch of the chain, or only those that start in `first`."""
        margin = self._scheme.margin
        context = widened(stretch, margin, margin, len(geometry.sequence))
        layout, unmatched, kinds, offsets, steps = self._plan(
            geometry.sequence[context.start : context.stop],
            shifted(stretch, -context.start),
            shifted(first or stretch, -stretch.start),
        )
        table = variable_table(
            geometry.sequence, geometry.nominal, geometry.distances, context, self._symmetry.operations
        )
        count = table.shape[1]
        values = np.empty((count, offsets[-1]), np.float32 if self._cores else float)
        variances = np.empty((count, len(layout.places)), np.float32)
        sizes = [
            max(_FEATURES_AT_ONCE // (len(step.fit.coefficients) * len(step.numbers)), 1) for step in steps
        ]
        work = [
            (step, slice(start, start + size))
            for step, size in zip(steps, sizes, strict=True)
            for start in range(0, count, size)
        ]

        def evaluate(step: _Step, batch: slice) -> None:
            self._evaluate(step, table[:, batch], values[batch], variances[batch])

        with own_threads(lib.num_threads()) if values.size > _WORTH_THREADS else AtOnce() as pool:
            list(pool.map(lambda each: evaluate(*each), work))
        return Assembly(layout, values, variances, unmatched, kinds, self._cores)

    def _make_plan(
        self, context: tuple[str, ...], stretch: range, first: range
    ) -> tuple[Layout, Layout, Ints, Ints, list[_Step]]:
        sizes = [self._symmetry.sizes[name] for name in context[stretch.start : stretch.stop]]
        band = Layout.band(sizes, self.rank, self.reach, first)
        typing = Typing(context, self._scheme, self._symmetry.operations)
        matches = [typing.match(tuple(place), self.fits) for place in (band.places + stretch.start).tolist()]
        matched = np.array([match is not None for match in matches], bool)
        layout = Layout(band.sizes, band.places[matched])

        by_type: dict[Environment, list[tuple[int, Occurrence]]] = defaultdict(list)
        kinds = np.empty((len(layout.places) if self._cores else 0, 3), int)
        for number, (environment, occurrence) in enumerate(filter(None, matches)):
            by_type[environment].append((number, occurrence))
            if self._cores:  # Each of the transpositions is its own inverse.
                symmetry = INDEX_SYMMETRIES[4].index(occurrence.axes)
                kinds[number] = self._keys[environment], symmetry, self.fits[environment].basis.shape[0]
        offsets = record_offsets(layout, kinds) if self._cores else layout.offsets
        steps = [self._step(environment, blocks, context, offsets) for environment, blocks in by_type.items()]
        return layout, Layout(band.sizes, band.places[~matched]), kinds, offsets, steps

    def _step(
        self,
        environment: Environment,
        blocks: Sequence[tuple[int, Occurrence]],
        context: Sequence[str],
        offsets: Ints,
    ) -> _Step:
        alike = defaultdict(list)
        for number, occurrence in blocks:
            names = tuple(context[block] for block in occurrence.place)
            shape = tuple(block - occurrence.place[0] for block in occurrence.place)
            alike[_Turn(environment, occurrence.operation, occurrence.axes, names, shape)].append(
                (number, occurrence)
            )
        groups = []
        ordered: list[tuple[int, Occurrence]] = []
        for turn, members in alike.items():
            targets = [slice(*offsets[number : number + 2].tolist()) for number, _ in members]
            groups.append(_Group(slice(len(ordered), len(ordered) + len(members)), turn, targets))
            ordered += members
        numbers, operations, anchors = np.array([(n, o.operation, o.anchor) for n, o in ordered]).T
        fit, channels = self.fits[environment], channel_count(self._symmetry.operations)
        return _Step(fit, fit.descriptor.rows(operations, anchors, channels, len(context)), numbers, groups)

    def _turned_basis(self, turn: _Turn) -> Singles:
        environment, operation, axes, names, place = turn
        if not isinstance(stored := self.fits[environment].basis, Packed):
            return self._turned_record(turn)
        shape = [self._symmetry.sizes[names[axis]] for axis in axes]
        basis = stored.unpacked().reshape(-1, *shape).transpose(0, *(np.argsort(axes) + 1))
        basis = self._symmetry.turn(basis, operation, names, back=True)
        # A block that is its own transpose must be so exactly, whatever rounding did.
        own = [axes for axes in INDEX_SYMMETRIES[self.rank] if tuple(place[axis] for axis in axes) == place]
        basis = np.mean([basis.transpose(0, *np.add(axes, 1)) for axes in own], axis=0)
        return np.ascontiguousarray(basis, np.float32).reshape(len(basis), -1)

    def _turned_record(self, turn: _Turn) -> Singles:
        """The matrix that makes a record of the scores. The first score is 1, so its row has the factors."""
        fit, shape = self.fits[turn.environment], [self._symmetry.sizes[name] for name in turn.names]
        count, start = fit.basis.shape[0], int(numbers_before_scores(np.array(shape)))
        matrix = np.eye(count, start + count, start, np.float32)
        for factor, axis, name in zip(
            Record.within(matrix[0], shape).factors, turn.axes, turn.names, strict=True
        ):
            factor[:] = self._symmetry.turn(fit.factors[axis].T, turn.operation, [name], back=True).T
        return matrix

    def _evaluate(self, step: _Step, table: Singles, values: Floats, variances: Singles) -> None:
        fit, count, rank = step.fit, table.shape[1], step.fit.basis.shape[0]
        features = fit.descriptor.features(table.take(step.rows, axis=0).reshape(len(step.rows), -1))
        columns = features.T @ fit.coefficients
        draws = columns[:, rank:]
        variances[:, step.numbers] = np.vecdot(draws, draws).reshape(-1, count).T
        for members, turn, targets in step.groups:
            blocks = columns[members.start * count : members.stop * count, :rank] @ self._basis(turn)
            for target, block in zip(targets, blocks.reshape(len(targets), count, -1), strict=True):
                values[:, target] = block
