"""The chains and geometries that a model can vouch for."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from polyrdm.axial.symmetry import Operation
from polyrdm.chain import Chain, as_chain, of_batch, of_one
from polyrdm.errors import InputError
from polyrdm.structure import Frames
from polyrdm.types import Floats, Spec

RUN = 6
"""So many distances in a row are averaged to find a uniform strain."""
_DEVIATIONS = 5.5
"""Of short chains, sampled as the training data was, one in a million goes beyond this."""
_SHORT_CHAIN = 20
_SLACK = 1e-4


class Domain(Spec):
    """Strains are fractions of nominal.

    `neighbours` lists the runs of three blocks that were seen, and `strains` each join's lowest and highest
    strain. `mean_strain` bounds the mean of `RUN` successive strains.
    """

    neighbours: list[tuple[str, str, str]]
    strains: list[tuple[str, str, float, float]]
    mean_strain: tuple[float, float]

    @classmethod
    def around(cls, data: Sequence[tuple[Chain, Floats]], operations: Sequence[Operation]) -> Domain:
        """From each training sequence and its distances, [rows, blocks - 1] in ångström."""

        def kind(names: Sequence[str]) -> tuple[str, ...]:
            return min(operation.apply(names) for operation in operations)

        seen = {kind(triple) for chain, _ in data for triple in _triples(chain.sequence)}
        by_join, means = defaultdict(list), []
        for chain, distances in data:
            strains = distances / chain.nominal - 1
            means.append(_running_means(strains).ravel())
            for join, column in zip(pairwise(chain.sequence), strains.T, strict=True):
                by_join[kind(join)].append(column)
        samples = {join: np.concatenate(columns) for join, columns in by_join.items()}
        # Running means overlap, so few rows can understate their spread; independent distances set a floor.
        floor = np.concatenate(list(samples.values())).std() / np.sqrt(RUN)

        joins = data[0][0].family.joins
        triples = [(a, b, c) for a, b in joins for middle, c in joins if middle == b]
        return cls(
            neighbours=[triple for triple in triples if kind(triple) in seen],
            strains=[(*join, *_range(samples[kind(join)])) for join in joins if kind(join) in samples],
            mean_strain=_range(np.concatenate(means), floor),
        )

    def sampled(self, join: tuple[str, str]) -> tuple[float, float]:
        """The mean and the spread of a join's strain in training."""
        low, high = next((row[2:] for row in self.strains if row[:2] == join), self.mean_strain)
        return (low + high) / 2, (high - low) / (2 * _DEVIATIONS)

    def unseen(self, sequence: Sequence[str]) -> int | None:
        """The first block that training never saw between these two neighbours."""
        known = set(self.neighbours)
        return next(
            (index for index, triple in enumerate(_triples(sequence), 1) if triple not in known), None
        )

    def limits(self, chain: Chain) -> Floats:
        """[2, blocks - 1]: the least and the most strain of each join."""
        ranges = {(left, right): (low, high) for left, right, low, high in self.strains}
        return np.array([ranges.get(join, (np.nan, np.nan)) for join in pairwise(chain.sequence)]).T

    def check_geometry(self, frames: Frames) -> None:
        chain, distances = as_chain(frames.structure), frames.geometries
        field, nominal = of_batch if frames.is_batch else of_one, chain.nominal
        strains = distances / nominal - 1
        low, high = _widened(self.limits(chain), strains.size)
        for row, column in np.argwhere(~((strains >= low) & (strains <= high))):
            shortest, longest = nominal[column] * (1 + np.array([low[column], high[column]]))
            raise InputError(
                field(row, column),
                f"{distances[row, column]:.4g} Å between {chain.sequence[column]} and "
                f"{chain.sequence[column + 1]} is outside the model's range of {shortest:.3f} to "
                f"{longest:.3f} Å; check that it is in ångström",
                "extrapolate",
            )
        means, (low, high) = _running_means(strains), _widened(np.array(self.mean_strain), strains.size)
        for row, column in np.argwhere((means < low) | (means > high)) if len(chain) > RUN else ():
            raise InputError(
                field(row, column),
                f"this and the next {RUN - 1} distances have a mean strain of {means[row, column]:+.1%}, "
                f"outside the model's range of {low:+.1%} to {high:+.1%}",
                "extrapolate",
            )


def _triples(sequence: Sequence[str]) -> zip[tuple[str, str, str]]:
    return zip(sequence, sequence[1:], sequence[2:], strict=False)


def _widened(ranges: Floats, count: int) -> Floats:
    """[2, ...]. The more distances are drawn, the farther out the farthest lies."""
    factor = np.sqrt(1 + 2 * np.log(max(count / _SHORT_CHAIN, 1)) / _DEVIATIONS**2)
    return np.asarray(ranges + (factor - 1) * (ranges - ranges.mean(axis=0)))


def _running_means(strains: Floats) -> Floats:
    return np.asarray(sliding_window_view(strains, min(RUN, strains.shape[1]), axis=1).mean(axis=2))


def _range(strains: Floats, least_spread: float = 0) -> tuple[float, float]:
    """Wider for a small sample, which may understate the spread, but never wide enough for a wrong unit."""
    spread = max(strains.std(), least_spread) * (1 + np.sqrt(2 / strains.size))
    reach = min(_DEVIATIONS * spread, 0.4) + _SLACK
    low, high = strains.mean() - reach, strains.mean() + reach
    return float(min(low, strains.min() - _SLACK)), float(max(high, strains.max() + _SLACK))
