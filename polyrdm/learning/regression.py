"""Bayesian linear regression of one environment type's blocks on a descriptor."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from polyrdm.learning.descriptor import Channel, Descriptor, Singles
from polyrdm.learning.prior import Prior
from polyrdm.types import Floats

COMMITTEE = 8
"""Draws from the posterior that a fit keeps. Their mean square is a block's expected squared error."""
_FEWEST_AT_ONCE, _MOST_AT_ONCE = 700, 4096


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
    def collect(cls, values: Singles, chunks: Iterable[Floats], tolerance: float) -> "Samples":
        """From chunks of blocks, [samples, elements], of which only one is held at a time."""
        scores: list[Floats] = []
        for blocks in chunks:
            if not scores:
                mean, basis = blocks.mean(axis=0), np.empty((0, blocks.shape[1]))
            blocks -= mean
            unexplained = blocks - (blocks @ basis.T) @ basis if len(basis) else blocks
            basis = np.vstack([basis, _principal_axes(unexplained, tolerance**2 * blocks.size)])
            scores.append(blocks @ basis.T)
        scores = [np.pad(chunk, ((0, 0), (0, len(basis) - chunk.shape[1]))) for chunk in scores]
        return cls(values, mean, np.vstack(scores), basis)

    def __len__(self) -> int:
        return len(self.scores)


@dataclass(frozen=True, eq=False)
class Normal:
    """The normal equations, as means over the samples: `gram` [terms, terms] and `moments` [terms, rank]."""

    descriptor: Descriptor
    count: int
    gram: Floats
    moments: Floats
    squares: float

    @classmethod
    def of(cls, descriptor: Descriptor, samples: Samples, every: int = 1) -> "Normal":
        values, scores = samples.values[:, ::every], samples.scores[::every]
        count, terms = len(scores), len(descriptor.terms)
        gram, moments = np.zeros((terms, terms)), np.zeros((terms, scores.shape[1]))
        for chunk in _chunks(values):
            # Most terms vanish at any one place in a chain, such as those of a cap that is elsewhere.
            alive = descriptor.features(values[:, chunk].any(axis=1, keepdims=True).astype(float))
            some, numbers = descriptor.keeping(alive[:, 0] > 0)
            features = some.features(values[:, chunk].astype(float))
            gram[np.ix_(numbers, numbers) if len(numbers) < terms else ...] += features @ features.T
            moments[numbers] += features @ scores[chunk]
        return cls(descriptor, count, gram / count, moments / count, float(np.vdot(scores, scores)) / count)


class Posterior:
    """The coefficients [terms, rank], given each term's prior width and a sample's squared error, `noise`."""

    def __init__(self, normal: Normal, widths: Floats, noise: float) -> None:
        self.normal, self.widths, self.noise = normal, widths, noise
        scaled = widths * np.sqrt(normal.count / noise)
        precision = normal.gram * scaled
        precision *= scaled[:, None]
        # The share of the diagonal keeps rounding errors from making the matrix indefinite.
        np.fill_diagonal(precision, 1 + precision.diagonal() * (1 + 1e-13))
        self._factor = linalg.cholesky(precision.T, lower=True, overwrite_a=True, check_finite=False)
        solved = linalg.cho_solve((self._factor, True), scaled[:, None] * normal.moments, check_finite=False)
        self.coefficients: Floats = scaled[:, None] * solved

    def determined(self) -> Floats:
        """[terms]: the share of each coefficient that the data, not the prior, fixed."""
        inverse = linalg.lapack.dtrtri(self._factor, lower=True)[0]
        return np.asarray((1 - np.einsum("ij,ij->j", inverse, inverse)).clip(1e-9))

    def unexplained(self, freedom: float) -> float:
        """A new sample's squared error that these terms cannot remove, if the fit used so much freedom."""
        normal, coefficients = self.normal, self.coefficients
        residual = normal.squares - np.vdot(coefficients, 2 * normal.moments - normal.gram @ coefficients)
        return float(max(residual, 0) * normal.count / max(normal.count - freedom, 1))

    def committee(self, noise: float) -> Floats:
        """[terms, COMMITTEE]: draws of the coefficients' error. `noise` stands for the terms left out."""
        random = np.random.default_rng(len(self.widths))
        draws = random.normal(size=(len(self.widths), COMMITTEE))
        draws = linalg.solve_triangular(self._factor, draws, lower=True, trans="T", check_finite=False)
        draws *= self.widths[:, None]
        # The terms left out resemble the narrowest that are in, and grow as those do away from the data.
        narrow = self.widths <= np.quantile(self.widths[self.normal.gram.diagonal() > 0], 0.4)
        omitted = random.normal(size=draws.shape)
        # Under a uniform stretch or compression their errors add up, where random signs would cancel.
        strains = self.normal.descriptor.variables[:, :1] <= Channel.LOG_STRAIN
        omitted[:, :2] = self.normal.descriptor.features(np.where(strains, [1.0, -1.0], 1.0))
        omitted *= (self.widths * narrow)[:, None]
        omitted *= np.sqrt(noise / (omitted * (self.normal.gram @ omitted)).sum(axis=0))
        return np.asarray((draws + omitted) / np.sqrt(COMMITTEE))


def least_squares(descriptor: Descriptor, samples: Samples, floor: float) -> Posterior:
    """Plain least squares, as the limit of a prior so wide that it says nothing."""
    normal = Normal.of(descriptor, samples)
    widths = np.ones(len(descriptor.terms))
    noise = max(Posterior(normal, widths, 1e-12).unexplained(len(widths)), floor)
    return Posterior(normal, widths * np.sqrt(noise / 1e-12), noise)


def greatest_evidence(prior: Prior, samples: Samples, max_terms: int, floor: float) -> Posterior:
    """Learn the prior and the noise in rounds, each of which chooses more terms by the prior so far.

    `floor` is a sample's squared error below which nothing is gained.
    """
    most = min(max_terms, 150 + 2 * len(samples))
    noise = max(1e-4 * prior.scale**2, floor)
    for count, updates in ((min(150, most), 2), (min(450, most), 2), (most, 0)):
        descriptor, factors = prior.widest_terms(count, narrowest=np.sqrt(floor) / 100)
        normal = Normal.of(descriptor, samples, every=max(len(samples) // (8 * count), 1) if updates else 1)
        for _ in range(max(updates, 1)):
            widths = prior.widths(factors)
            widths[0] = 10 * prior.scale
            posterior = Posterior(normal, widths, noise)
            determined = posterior.determined()
            noise = max(posterior.unexplained(determined.sum()), floor)
            prior = prior.updated(factors, np.square(posterior.coefficients).sum(axis=1), determined)
    widths = prior.widths(factors)
    widths[0] = 10 * prior.scale
    return Posterior(normal, widths, noise)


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
    squares, vectors = linalg.eigh(rows @ rows.T if wide else rows.T @ rows, driver="evd", check_finite=False)
    kept = np.cumsum(squares.clip(0)) > spare
    axes = (vectors[:, kept] / np.sqrt(squares[kept])).T @ rows if wide else vectors[:, kept].T
    return np.asarray(axes[::-1])
