"""A cumulant type's basis in Tucker's form: a matrix for each index, and a core of whole numbers.

Along the principal axes of each index, a block lies near one corner, and the rest rounds to zero.
"""

import numpy as np

from polyrdm.sparse.factored import through
from polyrdm.sparse.packed import Core
from polyrdm.types import Floats

_FACTOR_STEP = 2.0**-10
_DEAD_ZONE = 0.15
"""A zero is so much cheaper to store that it pays to round this much more towards it."""
_HALVINGS, _SKETCH_LEVELS = 7, 15


def rounded_core(rows: Floats, spare: float, probes: Floats) -> tuple[Core, tuple[Floats, ...], Floats]:
    """The coarsest that loses at most `spare` of the squares of `rows` [count, p, q, r, s], and its factors.

    It ends in a sketch of each of `probes` [any, p, q, r, s]. Last come all its rows' products with those.
    """
    factors = []
    for axis in range(1, 5):
        unfolded = rows.swapaxes(0, axis).reshape(rows.shape[axis], -1)
        vectors = np.linalg.eigh(unfolded @ unfolded.T)[1][:, ::-1]
        factors.append(np.round(vectors / _FACTOR_STEP) * _FACTOR_STEP + 0.0)
    inverses = [np.linalg.inv(factor) for factor in factors]
    core = np.array([through(row, inverses) for row in rows])
    step = _largest_step(np.abs(core).ravel(), spare)
    factors[0] *= step
    transposed = [factor.T for factor in factors]
    turned = np.reshape([through(probe, transposed) for probe in probes], (len(probes), rows[0].size))
    whole = np.vstack([(np.sign(core) * _steps(np.abs(core), step)).reshape(len(core), -1), sketched(turned)])
    return Core.of(whole.reshape(-1, *rows.shape[1:])), tuple(factors), whole @ turned.T


def sketched(rows: Floats) -> Floats:
    """Small whole numbers, most of them zero, that point roughly as the rows [count, elements] do."""
    return np.round(_SKETCH_LEVELS * rows / np.abs(rows).max(axis=1, keepdims=True)) + 0.0


def _steps(sizes: Floats, step: float) -> Floats:
    return np.floor(sizes / step + 0.5 - _DEAD_ZONE)


def _largest_step(sizes: Floats, spare: float) -> float:
    low = max(np.sqrt(spare / len(sizes)), sizes.max() / 2**30)
    high, tiny = max(np.sqrt(spare), low), sizes < low / 2
    spare, sizes = spare - np.square(sizes[tiny]).sum(), sizes[~tiny]
    for _ in range(_HALVINGS):
        middle = np.sqrt(low * high)
        fits = np.square(sizes - middle * _steps(sizes, middle)).sum() < spare
        low, high = (middle, high) if fits else (low, middle)
    return float(low)
