"""The projector onto a symmetric matrix's lowest eigenvectors, by squaring it again and again.

This is Niklasson's trace-correcting expansion (Phys. Rev. B 66, 155115), with Rubensson's folding of the
spectrum's ends (J. Chem. Theory Comput. 7, 1233). Each step maps the eigenvalues of X, the empty levels'
towards 0 and the filled ones' towards 1.
"""

from concurrent.futures import Executor

import numpy as np

from polyrdm.errors import CalculationError
from polyrdm.sparse.lanczos import level_counts
from polyrdm.sparse.products import applied, product, strip_of
from polyrdm.sparse.tile_kernels import SIDE, Factor
from polyrdm.sparse.tiles import Tiles
from polyrdm.types import Floats

_MOST_STEPS = 60
_ROUGH = 3e-3
"""The norm of a square of the matrix that the bounds of its spectrum can do without."""
_NEARLY_PURE = 5e-3
"""The trace of X - X² on a tile, from which two more steps and a square leave nothing that matters."""


def root_of_projector(
    given: list[Factor], filled: int, negligible: float, pool: Executor
) -> tuple[Factor, np.ndarray]:
    """An X whose square is the projector, and vectors [rows, SIDE] of the levels nearest the gap.

    The one matrix `given` is taken from its list, so that its memory is soon free.
    """
    x = given.pop()
    probes = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (len(x.slots) * SIDE, SIDE))
    lowest, *middle, highest = level_counts(lambda vectors: applied(vectors, x, _ROUGH, pool), probes, filled)
    scale, shift = -1 / (highest - lowest), highest / (highest - lowest)
    high, low = (shift + scale * level for level in middle)
    settled = squared = False
    for _ in range(_MOST_STEPS):
        if folding := max(low, 1 - high) > 0.01:
            squared = low > 1 - high
        else:
            squared = not squared if settled else bool(_traces(x).sum() > filled)
            if not (settled := _is_nearly_pure(x, negligible)):
                probes = _filtered(probes, x, pool)
        # X or else 1 - X is squared, once it is stretched past 0 by as much as folds back within its group.
        stretch = 2 / (2 - (low if squared else 1 - high)) if folding else 1
        slope, offset, sign = (stretch, 1 - stretch, 1) if squared else (-stretch, 1, -1)
        low, high = ((not squared) + sign * (slope * end + offset) ** 2 for end in (low, high))
        slope, offset, scale, shift = slope * scale, slope * shift + offset, 1, 0
        # An error counts against the gap between the two groups of eigenvalues, which each step widens.
        dropped, linear = negligible * (high - low) / 2, sign * 2 * slope * offset
        x = product([x, x], dropped, pool, symmetric=True, scale=sign * slope**2, plus=x, share=linear)
        _add_to_diagonal(x, sign * offset**2 + (not squared))
        if settled and not squared:
            if abs(_traces(x).sum() - filled) < 0.5:
                return x, probes
            break
    raise CalculationError("the filled levels cannot be told from the empty ones: the gap is all but closed")


def _traces(x: Factor) -> Floats:
    """Of each tile on the diagonal."""
    return np.asarray(Tiles(x.values, x.slots).diagonal.sum(axis=1))


def _is_nearly_pure(x: Factor, negligible: float) -> bool:
    """One level that is spread over many tiles shows only in the sum."""
    defects = _traces(x) - np.square(x.norms, dtype=float).sum(axis=(1, 2))[np.abs(x.slots)].sum(axis=1)
    return bool(defects.max() < _NEARLY_PURE and defects.sum() < 0.1 + 10 * negligible**2 * len(x.values))


def _filtered(probes: np.ndarray, x: Factor, pool: Executor) -> np.ndarray:
    """The first few times X - X², which leaves the levels that are least settled.

    The others are their earlier states, since one side of the gap may settle well before the other.
    """
    image = applied(probes, x, _ROUGH / 10, pool)
    newest = (image - applied(image, x, _ROUGH / 10, pool))[:, :16]
    return np.hstack([newest / np.linalg.norm(newest, axis=0), probes[:, 8:-8]])


def _add_to_diagonal(x: Factor, value: float) -> None:
    slots = x.slots.diagonal()
    x.values.reshape(len(x.values), -1)[slots, :: SIDE + 1] += value
    x.norms[slots] = strip_of(x.values[slots]).norms
