"""Bayesian linear regression, which knows nothing of where its terms came from.

Each term's coefficients have a normal prior. The logarithm of its width is linear in the term's traits, and
those slopes and the noise are moved towards the greatest evidence.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from polyrdm.types import Floats, Ints


@dataclass(frozen=True, eq=False)
class Normal:
    """The normal equations, as means over `count` samples.

    `gram` is [terms, terms], `moments` is [terms, targets], and `squares` sums the targets' squares.
    """

    count: int
    gram: Floats
    moments: Floats
    squares: float

    def of(self, terms: Ints) -> Normal:
        return Normal(self.count, self.gram.take(terms, 0).take(terms, 1), self.moments[terms], self.squares)


class Posterior:
    """The coefficients [terms, targets], given each term's prior width and a sample's squared error."""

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

    def errors(self, draws: Floats) -> Floats:
        """Likely errors of the coefficients, [terms, any], from as many standard normal numbers."""
        draws = linalg.solve_triangular(self._factor, draws, lower=True, trans="T", check_finite=False)
        return np.asarray(draws * self.widths[:, None])

    def leverages(self, terms: Floats) -> Floats:
        """[samples]: the variance of the fit at each row of `terms`, as a share of the noise."""
        scaled = linalg.solve_triangular(
            self._factor, (terms * self.widths).T, lower=True, check_finite=False
        )
        return np.asarray(np.einsum("ts,ts->s", scaled, scaled) / self.noise)


def likelier_slopes(
    traits: Floats, squares: Floats, determined: Floats, usual: Floats, leeway: Floats, refinements: int = 0
) -> Floats:
    """MacKay's step for the slopes of the log widths, which lie within about `leeway` of `usual`.

    `traits` is [terms, slopes]. `squares` are the terms' squared coefficients, and `determined` their shares.
    A fit to their logarithms serves many targets. Those of one target scatter, and need `refinements`.
    """
    logs, weighted = np.log(squares / determined + 1e-30) / 2, traits.T * 4 * determined
    doubt = np.diag(leeway**-2.0)
    slopes = usual + np.linalg.solve(weighted @ traits + doubt, weighted @ (logs - traits @ usual))
    for _ in range(refinements):
        pulls = determined * np.exp(2 * (logs - traits @ slopes).clip(max=20))
        curvature = 2 * (traits.T * np.maximum(pulls, determined)) @ traits + doubt
        slopes += np.linalg.solve(curvature, traits.T @ (pulls - determined) - doubt @ (slopes - usual))
    return np.asarray(slopes)
