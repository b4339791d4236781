"""McWeeny's iteration, which takes a 1-RDM to the nearest matrix that obeys DSD = 2D."""

from functools import lru_cache

import numpy as np

from polyrdm.errors import CalculationError
from polyrdm.sparse.band import TILE, Band
from polyrdm.types import Floats

_PROBES = 12
_MAX_STEPS = 30
_LAST_STEP = 1e-10
"""A step squares the defect. Once its squares sum to this per orbital, one more step ends the work."""


def idempotency_defect(rdm1: Band, occupations: Band) -> Band:
    """DSD / 2 - D within the band of D, given D and DS."""
    defect = occupations.times(rdm1, rdm1.width, symmetric=True)
    for excess, strip in zip(defect.strips(), rdm1.strips(), strict=True):
        excess *= 0.5
        excess -= strip
    return defect


def purify(rdm1: Band, overlap: Band, watched: slice = slice(None)) -> None:
    """In place, within the band of `rdm1`. Both are [m, m] in the atomic-orbital basis.

    Only the `watched` orbitals need converge: those at the cut ends of a window never do.
    """
    width = rdm1.width
    start, stop, _ = watched.indices(len(rdm1.matrix))
    diagonal = [slice(row, min(row + TILE, stop)) for row in range(start, stop, TILE)]
    for _ in range(_MAX_STEPS):
        occupations = rdm1.times(overlap, width)
        defect = idempotency_defect(rdm1, occupations)
        squares = sum(np.square(defect.matrix[tile, tile]).sum() for tile in diagonal) / (stop - start)
        if not squares < 10:
            break
        # With E = DSD / 2 - D, McWeeny's step is D + E - DSE. E is small, so DSE may be rough.
        feedback = occupations.single().times(defect.single(), width, symmetric=True)
        for strip, excess, correction in zip(rdm1.strips(), defect.strips(), feedback.strips(), strict=True):
            strip += excess
            strip -= correction
        if squares < _LAST_STEP:
            return
    raise CalculationError(
        "the predicted matrix is too far from a valid one to purify; "
        "use a geometry nearer the training data, or train on more rows or longer chains"
    )


def impurity(rdm1: Band, overlap: Band, watched: slice) -> float:
    """About the sum of squares of DSD / 2 - D on the `watched` orbitals, from a few random vectors."""
    vectors = np.zeros((len(rdm1.matrix), _PROBES))
    vectors[watched] = _random_signs(len(vectors))[watched]
    image = rdm1.apply(vectors)
    defect = (rdm1.apply(overlap.apply(image)) / 2 - image)[watched]
    return float(np.vdot(defect, defect)) / _PROBES


@lru_cache(8)
def _random_signs(size: int) -> Floats:
    return np.random.default_rng(0).choice([-1, 1], (size, _PROBES)).astype(float)
