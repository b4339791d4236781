"""Descriptors: polynomials in the variables around an RDM block."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import combinations_with_replacement, pairwise

import numpy as np
from numpy.typing import NDArray

from polyrdm.axial.symmetry import Operation
from polyrdm.types import Floats, Ints

STRAIN_UNIT = 0.05
Singles = NDArray[np.float32]


class Channel(IntEnum):
    """What a variable measures at its site. A strain belongs to the distance that follows the site."""

    STRAIN = 0
    LOG_STRAIN = 1
    LEFT_FIELD = 2
    RIGHT_FIELD = 3
    POLAR_FIELD = 4
    """The ends of a polar chain carry opposite charges, so their fields add."""
    LABEL = 5
    """This channel and those after it are 1 where the block has the first, second, ... label, else 0."""


def label_channels(operations: Sequence[Operation]) -> dict[str, int]:
    labels = sorted({label for operation in operations for label in operation.labels.values()})
    return {label: Channel.LABEL + number for number, label in enumerate(labels)}


def channel_count(operations: Sequence[Operation]) -> int:
    return Channel.LABEL + len(label_channels(operations))


def variable_table(
    sequence: Sequence[str],
    nominal: Floats,
    distances: Floats,
    within: range,
    operations: Sequence[Operation],
) -> Singles:
    """[operations * channels * sites + 1, conformations] for the blocks `within` a chain.

    The last row is zero. `nominal` is [blocks - 1] and `distances` is [conformations, blocks - 1], in Å.
    """
    channels, steps = label_channels(operations), slice(within.start, within.stop - 1)
    ratios = (distances[:, steps] / nominal[steps]).T
    strains = np.stack([ratios - 1, np.log(ratios)]) / STRAIN_UNIT
    # A charge at an end has a field that falls as the square of the distance; the numbers only set its scale.
    planes = nominal[: within.start].sum() + np.concatenate([[0], np.cumsum(nominal[steps])])
    fields = (8 / (3 + np.stack([planes, nominal.sum() - planes])[..., None])) ** 2

    shape = (len(operations), Channel.LABEL + len(channels), len(within), len(distances))
    table = np.zeros((np.prod(shape[:3]) + 1, len(distances)), np.float32)
    names, sites = sequence[within.start : within.stop], np.arange(len(within))
    for view, operation in zip(table[:-1].reshape(shape), operations, strict=True):
        step = -1 if operation.reverses else 1
        view[: Channel.LEFT_FIELD, :-1] = strains[:, ::step]
        view[Channel.LEFT_FIELD : Channel.POLAR_FIELD] = fields[::step, ::step]
        view[Channel.POLAR_FIELD] = 3 * (fields[0] + fields[1])[::step]
        view[[channels[label] for label in operation.apply(names)], sites] = 1
    return table


@dataclass(frozen=True, eq=False)
class Descriptor:
    """A list of monomials.

    `variables` is [count, 2]: each one's channel, and its site counted from the environment's anchor.
    `terms` is [count, 2]: each is an earlier term times a variable, and they rise in order from the constant.
    """

    variables: Ints
    terms: Ints

    @classmethod
    def of_paper(cls, blocks: int, quadratic_spread: int, cubic_spread: int) -> Descriptor:
        """1, each distance between so many blocks, and the products of two or three that are near enough."""
        numbers: dict[tuple[int, ...], int] = {(): 0}
        spreads = {1: 0, 2: quadratic_spread, 3: cubic_spread}
        terms = [(0, 0)]
        for order, spread in spreads.items():
            for factors in combinations_with_replacement(range(blocks - 1), order):
                if factors[-1] - factors[0] <= spread:
                    numbers[factors] = len(terms)
                    terms.append((numbers[factors[:-1]], factors[-1]))
        return cls(
            np.array([(Channel.STRAIN, site) for site in range(blocks - 1)], int).reshape(-1, 2),
            np.array(terms),
        )

    def rows(self, operations: Ints, anchors: Ints, channels: int, sites: int) -> Ints:
        """[variables, occurrences]: each value's row in a `variable_table`; beyond the chain, the last."""
        channel, site = self.variables.T[..., None]
        site = site + anchors
        return np.where((site >= 0) & (site < sites), (operations * channels + channel) * sites + site, -1)

    def features(self, values: NDArray[np.floating]) -> NDArray[np.floating]:
        """[terms, samples] from the variables' values, [variables, samples]."""
        features = np.empty((len(self.terms), values.shape[1]), values.dtype)
        features[0] = 1
        for span, parents, variables in self._orders:
            np.multiply(features.take(parents, axis=0), values.take(variables, axis=0), out=features[span])
        return features

    def keeping(self, wanted: NDArray[np.bool_]) -> tuple[Descriptor, Ints]:
        """Only the wanted terms and those they are built from, with their numbers in this descriptor."""
        wanted = wanted | (np.arange(len(wanted)) == 0)
        for span, parents, _ in reversed(self._orders):
            wanted[parents[wanted[span]]] = True
        (kept,) = np.nonzero(wanted)
        parents, variables = self.terms[kept].T
        return Descriptor(self.variables, np.column_stack([np.searchsorted(kept, parents), variables])), kept

    @cached_property
    def _orders(self) -> list[tuple[slice, Ints, Ints]]:
        """The terms of each order above the constant, with their parents and variables."""
        if (self.terms[1:, 0] >= np.arange(1, len(self.terms))).any() or self.terms[:1, 0].any():
            raise ValueError("a term is built from one that does not come before it")
        newest, starts = np.maximum.accumulate(self.terms[:, 0]), [1]
        while starts[-1] < len(self.terms):
            starts.append(int(np.searchsorted(newest, starts[-1])))
        parents, variables = np.ascontiguousarray(self.terms.T, np.intp)
        return [(slice(a, b), parents[a:b], variables[a:b]) for a, b in pairwise(starts)]
