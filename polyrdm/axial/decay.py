"""How fast a 1-RDM's elements fall off along the chain: its nearsightedness."""

from collections.abc import Iterable

import numpy as np

from polyrdm.sparse import BlockSparse
from polyrdm.types import Floats, Ints, Spec

MAX_REACH = 60
_NOISE = 1e-6
_SLOWEST_RATIO = 0.95


class Decay(Spec):
    """By the steps between two building blocks, the root mean square and the largest of their elements.

    Beyond the steps that were measured, both are taken to fall by `ratio` a step.
    """

    rms: list[float]
    largest: list[float]
    ratio: float

    @classmethod
    def measure(cls, matrices: Iterable[BlockSparse]) -> Decay:
        squares, counts, largest = np.zeros((3, MAX_REACH + 1))
        for matrix in matrices:
            layout = matrix.layout
            steps, starts = np.ptp(layout.places, axis=1), layout.offsets[:-1]
            np.add.at(squares, steps, np.add.reduceat(np.square(matrix.values, dtype=float), starts))
            np.add.at(counts, steps, np.diff(layout.offsets))
            np.maximum.at(largest, steps, np.maximum.reduceat(np.abs(matrix.values), starts))
        rms = np.sqrt(squares[counts > 0] / counts[counts > 0])
        measured = int(np.flatnonzero(rms > _NOISE).max()) + 1
        # The first steps hold the bonds, and fall off faster than the tail does.
        steps = np.arange(min(2, measured - 2), measured).clip(0)
        slope = np.polyfit(steps, np.log(rms[steps] + 1e-30), 1)[0] if measured > 1 else -10
        ratio = min(float(np.exp(slope)), _SLOWEST_RATIO)
        return cls(rms=rms[:measured].tolist(), largest=largest[:measured].tolist(), ratio=ratio)

    def expected(self, steps: Ints) -> Floats:
        """The root mean square of elements so many steps apart."""
        return self._continued(self.rms, steps)

    def largest_at(self, steps: int) -> float:
        return float(self._continued(self.largest, np.array(steps)))

    def reach(self, negligible: float) -> int:
        """The most steps at which an element is expected to exceed `negligible`."""
        largest = self._continued(self.largest, np.arange(MAX_REACH + 1))
        return int(np.flatnonzero(largest > negligible).max(initial=0))

    def squares_beyond(self, sizes: Ints, reach: int) -> float:
        """The expected sum of squares of a dense matrix's elements more than `reach` steps apart."""
        steps = np.arange(reach + 1, min(len(sizes), reach + MAX_REACH))
        return float(2 * self.expected(steps) ** 2 @ [sizes[step:] @ sizes[:-step] for step in steps])

    def _continued(self, measured: list[float], steps: Ints) -> Floats:
        known = np.minimum(steps, len(measured) - 1)
        return np.asarray(np.array(measured)[known] * self.ratio ** (steps - known))
