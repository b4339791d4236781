"""Environment types: which RDM blocks, of any chain, share one fit."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from polyrdm.axial.symmetry import Operation
from polyrdm.chain import Chain
from polyrdm.family import Family
from polyrdm.requests import Settings
from polyrdm.sparse import Layout, Place, images

ANY = ""
"""Stands for a building block that is no part of the type. The descriptor tells such blocks apart."""


class Environment(NamedTuple):
    """A type: a run of building blocks, and the place of the RDM block within it."""

    labels: tuple[str, ...]
    place: Place

    @property
    def span(self) -> int:
        return max(self.place) - min(self.place)


class Occurrence(NamedTuple):
    """An RDM block as an instance of a type.

    After `operation`, the type's run begins at block `anchor`, and `axes` transposes the block to the type's.
    """

    place: Place
    operation: int
    anchor: int
    axes: tuple[int, ...]


@dataclass(frozen=True)
class Scheme:
    """How runs are cut from a chain.

    `centred`, `extended` and `whole` are the paper's. Under `open`, a type is only the blocks that the
    indices lie on. `length` is that of the training chain, and `period` that of the family's repeat.
    """

    name: Literal["open", "centred", "extended", "whole"]
    r_c: int
    length: int
    period: int

    @classmethod
    def of(cls, settings: Settings, family: Family, lengths: Sequence[int]) -> Scheme:
        """From resolved settings, and the number of blocks in each training sequence."""
        length = max(lengths) if settings.scheme == "whole" else min(lengths)
        return cls(settings.scheme or "open", settings.r_c or 0, length, len(family.repeat))

    @property
    def margin(self) -> int:
        """Nothing farther than this from an RDM block bears on its type or its descriptor."""
        return 1 + (self.r_c if self.name in ("open", "centred") else self.length)

    def runs(self, count: int, place: Place) -> list[range]:
        """The runs of a chain of `count` blocks that may serve as a place's environment, best first."""
        first, last = min(place), max(place)
        if self.name == "open":
            return [range(first, last + 1)]
        if self.name == "whole":
            return [range(count)]
        if self.name == "extended":
            return [run for run in self._extended(count, place) if first in run and last in run]
        # Halves are exact in floating point, and a run always holds its own place.
        middle = sum(place) / len(place)
        start, stop = -int((self.r_c - middle) // 1), int(middle + self.r_c) + 1
        return [range(max(min(start, first), 0), min(max(stop, last + 1), count))]

    def _extended(self, count: int, place: Place) -> Iterator[range]:
        """A surface run, within half a training chain of an end; then bulk runs around the middle."""
        middle, surface, bulk = int(sum(place) / len(place) + 0.5), self.length - 1, self.length - 2
        if 2 * middle < self.length <= count:
            yield range(surface)
        elif 2 * (count - 1 - middle) < self.length <= count:
            yield range(count - surface, count)
        for before in sorted(range(bulk), key=lambda before: abs(2 * before + 1 - bulk))[: self.period]:
            if 1 <= middle - before < count - bulk:
                yield range(middle - before, middle - before + bulk)


class Typing:
    """Finds the types of one sequence's RDM blocks. Types that a symmetry maps onto each other are one."""

    def __init__(self, sequence: Sequence[str], scheme: Scheme, operations: Sequence[Operation]) -> None:
        self.scheme, self._count = scheme, len(sequence)
        self._views = [(operation.reverses, operation.apply(sequence)) for operation in operations]

    def options(self, place: Place) -> Iterator[tuple[Environment, list[Occurrence]]]:
        """Each type that the block can have, best first, with every way in which the block is an instance."""
        for run in self.scheme.runs(self._count, place):
            found = [self._seen_from(number, run, place) for number in range(len(self._views))]
            least = min(environment for environment, _ in found)
            yield least, [occurrence for environment, occurrence in found if environment == least]

    def match(self, place: Place, known: Container[Environment]) -> tuple[Environment, Occurrence] | None:
        """The best of a block's types that is known."""
        return next(((option, found[0]) for option, found in self.options(place) if option in known), None)

    def _seen_from(self, operation: int, run: range, place: Place) -> tuple[Environment, Occurrence]:
        reverses, labels = self._views[operation]
        anchor = self._count - run.stop if reverses else run.start
        turned = images(tuple(run.stop - 1 - block if reverses else block - run.start for block in place))
        inside, labels = min(turned), labels[anchor : anchor + len(run)]
        if self.scheme.name == "open":
            labels = tuple(label if site in inside else ANY for site, label in enumerate(labels))
        return Environment(labels, inside), Occurrence(place, operation, anchor, turned[inside])


def windows(count: int, size: int) -> Iterator[range]:
    """A chain's blocks, so many at a time."""
    return (range(start, min(start + size, count)) for start in range(0, count, size))


def widened(window: range, before: int, after: int, count: int) -> range:
    return range(max(window.start - before, 0), min(window.stop + after, count))


def shifted(window: range, steps: int) -> range:
    return range(window.start + steps, window.stop + steps)


def block_types(
    chain: Chain, typing: Typing, reach: int | None, known: Container[Environment] | None
) -> dict[str, Any]:
    """Which blocks of the 1-RDM share a type, among the `known` or among all, as a report."""
    numbers: dict[Environment, int] = {}
    types = np.full((len(chain), len(chain)), None)
    for a, b in Layout.band([1] * len(chain), 2, reach).index:
        options = (option for option, _ in typing.options((a, b)) if known is None or option in known)
        if found := next(options, None):
            types[a, b] = types[b, a] = numbers.setdefault(found, len(numbers))
    described = [{"blocks": list(found.labels), "place": list(found.place)} for found in numbers]
    series = {"types": types.tolist(), "environments": described}
    return {"scheme": typing.scheme.name, "n_types": len(numbers), "series": series}
