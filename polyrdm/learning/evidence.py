"""Ridge regression for one target, with prior widths and noise chosen to make the data most probable."""

import numpy as np
from scipy.linalg import cho_solve, orth
from scipy.optimize import minimize

from polyrdm.types import Floats

_DOUBT = 1.5
"""The standard deviation of each logarithm about its first guess."""


def fit_by_evidence(
    terms: Floats, free: Floats, target: Floats, traits: Floats, widths: Floats, noise: float
) -> tuple[Floats, float | None]:
    """The weights of `terms` [rows, n], and the leave-one-out RMSE, or None if no row can be left out.

    The columns of `free` [rows, any] are fitted too, with no prior. A weight's prior width is
    exp(`traits` @ `widths`), where `traits` is [n, factors]; `widths` and the log `noise` are first guesses.
    """
    basis = orth(free, rcond=1e-10)
    freedom = len(target) - basis.shape[1]
    if freedom == 0:
        return np.zeros(terms.shape[1]), None
    table = np.column_stack([terms, target])
    table -= basis @ (basis.T @ table)
    logs = _most_probable(_triangle(table), freedom, traits, np.append(widths, noise))

    scales = np.exp(traits @ logs[:-1] - logs[-1])
    left, values, right = np.linalg.svd(table[:, :-1] * scales, full_matrices=False)
    weights = scales * ((table[:, -1] @ left * values / (values**2 + 1)) @ right)
    slack = 1 - (basis**2).sum(axis=1)
    # A row that alone fixes a free weight cannot be predicted from the others.
    rows = slack > 1e-9
    slack -= left**2 @ (values**2 / (values**2 + 1))
    errors = (table[:, -1] - table[:, :-1] @ weights)[rows] / np.maximum(slack[rows], 1e-14)
    return weights, float(np.sqrt(np.mean(errors**2)))


def _most_probable(table: Floats, freedom: int, traits: Floats, guess: Floats) -> Floats:
    """The logarithms of the width factors and the noise. `table` is the terms and then the target."""
    size = len(table)

    def surprise(logs: Floats) -> tuple[float, Floats]:
        scaled, noise = table[:, :-1] * np.exp(traits @ logs[:-1]), np.exp(logs[-1])
        # The covariance's Cholesky factor, without squaring its condition number.
        factor = _triangle(np.vstack([scaled.T, noise * np.eye(size)]))
        solved = cho_solve((factor, False), np.column_stack([scaled, table[:, -1]]))
        dual, offset = solved[:, -1], (logs - guess) / _DOUBT
        value = (table[:, -1] @ dual + offset @ offset) / 2 + np.log(abs(factor.diagonal())).sum()
        learnt = (solved[:, :-1] * scaled).sum(axis=0)
        by_width = traits.T @ (learnt - (dual @ scaled) ** 2)
        by_noise = freedom - learnt.sum() - noise**2 * (dual @ dual)
        return value + (freedom - size) * logs[-1], np.append(by_width, by_noise) + offset / _DOUBT

    bounds = np.column_stack([guess - 3, guess + 6])
    return np.asarray(minimize(surprise, guess, jac=True, bounds=bounds, options={"maxfun": 25}).x)


def _triangle(matrix: Floats) -> Floats:
    """R of the QR factorisation."""
    return np.asarray(np.linalg.qr(matrix, "r"))
