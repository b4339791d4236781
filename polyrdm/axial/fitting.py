"""Bayesian linear regression of one environment type's blocks on a descriptor."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from polyrdm.axial.descriptor import Channel, Descriptor, Singles
from polyrdm.axial.prior import Prior
from polyrdm.regression import Normal, Posterior
from polyrdm.types import Floats, Ints

COMMITTEE = 8
"""Draws from the posterior that a fit keeps. Their mean square is a block's expected squared error."""
_FEWEST_AT_ONCE, _MOST_AT_ONCE = 700, 4096
_MOST_TO_LEARN_FROM = 800
"""The narrower terms hardly move the prior or the noise."""


@dataclass(frozen=True, eq=False)
class Samples:
    """A type's training data: each block is `mean + scores @ basis`.

    `values` is [variables, samples], `mean` is [elements], `scores` is [samples, rank], and `basis` is
    [rank, elements] with orthonormal rows.
    """

    values: Singles
    mean: Floats
    scores: Floats
    basis: Floats

    @classmethod
    def collect(cls, values: Singles, chunks: Iterable[Floats], tolerance: float, basis: Floats) -> Samples:
        """From chunks of blocks, [samples, elements], of which only one is held at a time.

        `basis` holds any rows to start with, along which the samples stay exact.
        """
        scores: list[Floats] = []
        for blocks in chunks:
            if not scores:
                mean = blocks.mean(axis=0)
            blocks -= mean
            unexplained = blocks - (blocks @ basis.T) @ basis if len(basis) else blocks
            basis = np.vstack([basis, _principal_axes(unexplained, tolerance**2 * blocks.size)])
            scores.append(blocks @ basis.T)
        scores = [np.pad(chunk, ((0, 0), (0, len(basis) - chunk.shape[1]))) for chunk in scores]
        return cls(values, mean, np.vstack(scores), basis)

    def __len__(self) -> int:
        return len(self.scores)


def normal_equations(descriptor: Descriptor, samples: Samples, every: int = 1) -> Normal:
    values, scores = samples.values[:, ::every], samples.scores[::every]
    count, terms = len(scores), len(descriptor.terms)
    gram, moments = np.zeros((terms, terms)), np.zeros((terms, scores.shape[1]))
    for chunk in _chunks(values):
        # Most terms vanish at any one place in a chain, such as those of a cap that is elsewhere.
        alive = descriptor.features(values[:, chunk].any(axis=1, keepdims=True).astype(float))
        some, numbers = descriptor.keeping(alive[:, 0] > 0)
        features = some.features(values[:, chunk].astype(float))
        if len(numbers) == terms:
            gram += features @ features.T
        else:
            # Whole rows move far quicker than scattered elements.
            rows = (features @ features.T).take(np.searchsorted(numbers, range(terms)), axis=1, mode="clip")
            gram[numbers] += np.multiply(rows, np.isin(range(terms), numbers), out=rows)
        moments[numbers] += features @ scores[chunk]
    return Normal(count, gram / count, moments / count, float(np.vdot(scores, scores)) / count)


def committee(descriptor: Descriptor, posterior: Posterior, noise: float) -> Floats:
    """[terms, COMMITTEE]: draws of the coefficients' error. `noise` stands for the terms left out."""
    widths, gram = posterior.widths, posterior.normal.gram
    random = np.random.default_rng(len(widths))
    draws = posterior.errors(random.normal(size=(len(widths), COMMITTEE)))
    # The terms left out resemble the narrowest that are in, and grow as those do away from the data.
    narrow = widths <= np.quantile(widths[gram.diagonal() > 0], 0.4)
    omitted = random.normal(size=draws.shape)
    # Under a uniform stretch or compression their errors add up, where random signs would cancel.
    strains = descriptor.variables[:, :1] <= Channel.LOG_STRAIN
    omitted[:, :2] = descriptor.features(np.where(strains, [1.0, -1.0], 1.0))
    omitted *= (widths * narrow)[:, None]
    omitted *= np.sqrt(noise / (omitted * (gram @ omitted)).sum(axis=0))
    return np.asarray((draws + omitted) / np.sqrt(COMMITTEE))


def least_squares(descriptor: Descriptor, samples: Samples, floor: float) -> Posterior:
    """Plain least squares, as the limit of a prior so wide that it says nothing."""
    normal = normal_equations(descriptor, samples)
    widths = np.ones(len(descriptor.terms))
    noise = max(Posterior(normal, widths, 1e-12).unexplained(len(widths)), floor)
    return Posterior(normal, widths * np.sqrt(noise / 1e-12), noise)


def greatest_evidence(
    prior: Prior, samples: Samples, max_terms: int, floor: float
) -> tuple[Descriptor, Posterior]:
    """Learn the prior and the noise in rounds, each of which chooses more terms by the prior so far.

    `floor` is a sample's squared error below which nothing is gained.
    """
    most = min(max_terms, 150 + 2 * len(samples))
    noise = max(1e-4 * prior.scale**2, floor)
    for count, updates in ((min(150, most), 2), (min(450, most), 2), (most, 0)):
        descriptor, factors = prior.widest_terms(count, narrowest=np.sqrt(floor) / 100)
        normal = normal_equations(
            descriptor, samples, every=max(len(samples) // (8 * count), 1) if updates else 1
        )
        widths = _widths(prior, factors)
        widest = np.sort(np.argsort(-widths)[:_MOST_TO_LEARN_FROM])
        for _ in range(max(updates, 1)):
            posterior = Posterior(normal.of(widest), widths[widest], noise)
            determined = posterior.determined()
            noise = max(posterior.unexplained(determined.sum()), floor)
            prior = prior.updated(factors[widest], np.square(posterior.coefficients).sum(axis=1), determined)
            widths = _widths(prior, factors)
    return descriptor, Posterior(normal, widths, noise)


def _widths(prior: Prior, factors: Ints) -> Floats:
    """The constant's is all but free."""
    return np.append(10 * prior.scale, prior.widths(factors)[1:])


def _chunks(values: Singles) -> Iterator[slice]:
    """Runs of samples, cut where they change in which variables are zero."""
    start, count = 0, values.shape[1]
    changes = np.append(np.flatnonzero(np.diff(values != 0).any(axis=0)) + 1, count)
    while start < count:
        stop = min(changes[changes >= min(start + _FEWEST_AT_ONCE, count)][0], start + _MOST_AT_ONCE)
        yield slice(start, stop)
        start = stop


def _principal_axes(rows: Floats, spare: float) -> Floats:
    """The fewest orthonormal rows that leave at most `spare` of the rows' sum of squares unexplained."""
    wide = len(rows) < rows.shape[1]
    squares, vectors = np.linalg.eigh(rows @ rows.T if wide else rows.T @ rows)  # SciPy's holds the GIL.
    kept = np.cumsum(squares.clip(0)) > spare
    axes = (vectors[:, kept] / np.sqrt(squares[kept])).T @ rows if wide else vectors[:, kept].T
    return np.asarray(axes[::-1])
