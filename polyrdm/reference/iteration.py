"""What the SCF and CCSD iterations share: Pulay's acceleration, and how they report."""

from collections.abc import Callable

import numpy as np

from polyrdm.errors import CalculationError

Log = Callable[[str], None]


def not_converged(name: str, iterations: int, error: float, tolerance: float) -> CalculationError:
    return CalculationError(
        f"the {name} did not converge: after {iterations} iterations the error is {error:.1e}, "
        f"not below {tolerance:g}; a stretched bond or a small gap is the usual cause"
    )


class Diis:
    """Remembers the last few estimates with their errors, and mixes them to make the error least."""

    def __init__(self, space: int) -> None:
        self._products = np.zeros((space, space))
        self._count = 0

    def mix(self, estimate: np.ndarray, error: np.ndarray) -> np.ndarray:
        space = len(self._products)
        if not self._count:
            self._estimates = np.empty((space, estimate.size), estimate.dtype)
            self._errors = np.empty((space, error.size), error.dtype)
        slot, used = self._count % space, min(self._count + 1, space)
        self._count += 1
        self._estimates[slot], self._errors[slot] = estimate.ravel(), error.ravel()
        self._products[slot, :used] = self._products[:used, slot] = self._errors[:used] @ self._errors[slot]

        # The errors span many orders of magnitude; scaled to unit length they are well conditioned.
        products = self._products[:used, :used]
        scales = 1 / np.sqrt(products.diagonal())
        weights = scales * np.linalg.lstsq(products * np.outer(scales, scales), scales)[0]
        weights /= weights.sum()
        return np.reshape(weights.astype(estimate.dtype) @ self._estimates[:used], estimate.shape)
