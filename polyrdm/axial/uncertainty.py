"""The error bar of a predicted 1-RDM: its fits' uncertainty, the blocks that it lacks, and its impurity."""

from functools import cached_property
from typing import Any

import numpy as np

from polyrdm.axial.assembly import Assembly
from polyrdm.axial.info import AxialInfo
from polyrdm.chain import Chain
from polyrdm.level.molecule import block_sizes
from polyrdm.sparse import Layout
from polyrdm.types import Floats

_MOST_SURPRISE_WITH_MARGIN = 30


class ErrorTally:
    """Sums expected squared errors over the windows of a chain, for each conformation."""

    def __init__(self, info: AxialInfo, chain: Chain, conformations: int) -> None:
        self._sizes, self._decay, self._sequence = block_sizes(chain, info.level), info.decay, chain.sequence
        self._fitted, self.impurity = np.zeros((2, conformations))
        reach = info.settings.r_q or 0
        self._lacking = info.decay.squares_beyond(self._sizes, reach)
        # The nearest block out of range is the worst, until a fit proves worse.
        beyond = reach + 1 if reach + 1 < len(chain) else 0
        self._worst = np.full(conformations, info.decay.expected(np.array(beyond)) ** 2 if beyond else 0)
        self._worst_places = np.tile([0, beyond], (conformations, 1))

    def add(self, assembly: Assembly, stretch: range, core: range, lacking: bool = True) -> None:
        """Count the blocks, of a stretch's assembly, that start in its core."""
        self._fitted += self._count(assembly.layout, assembly.variances, stretch, core)
        if lacking and len((unmatched := assembly.unmatched).places):
            squares = self._decay.expected(np.ptp(unmatched.places, axis=1)) ** 2 * np.diff(unmatched.offsets)
            self._lacking += float(self._count(unmatched, squares[None], stretch, core)[0])

    def fit_rmse(self) -> Floats:
        return np.asarray(np.sqrt(self._fitted) / self._sizes.sum())

    def rmse(self) -> Floats:
        """[conformations], over every element of the dense matrix."""
        return np.asarray(np.sqrt(self._fitted + self._lacking) * self._surprise() / self._sizes.sum())

    def _surprise(self) -> Floats:
        """[conformations]: the factor by which the raw matrix's impurity belies the expected error.

        A polynomial's error has a part that purification removes and a part that it keeps, of about one
        size. The first is measured, whatever pattern of strain caused it. Far from the training data it
        stops growing, while the second goes on.
        """
        ratio = self._impurity_ratio()
        return np.asarray(np.minimum(ratio**1.7, 4 * ratio))

    def _impurity_ratio(self) -> Floats:
        return np.asarray(np.sqrt(self.impurity / (self._fitted + self._lacking)).clip(1))

    def worst_block(self, row: int) -> dict[str, Any]:
        place = self._worst_places[row].tolist()
        names = [self._sequence[block] for block in place]
        return {"blocks": place, "names": names, "estimated_rmse": float(self._worst_errors[row])}

    @cached_property
    def _worst_errors(self) -> Floats:
        # An impurity that dwarfs the fits' error is mostly what purification removes, so it needs no margin.
        factor = np.maximum(self._impurity_ratio(), self._surprise().clip(max=_MOST_SURPRISE_WITH_MARGIN))
        return np.asarray(np.sqrt(self._worst) * factor)

    def _count(self, layout: Layout, squares: np.ndarray, stretch: range, core: range) -> Floats:
        firsts = layout.places[:, 0] + stretch.start
        squares = squares * ((firsts >= core.start) & (firsts < core.stop))
        per_element = squares / np.diff(layout.offsets)
        worst = per_element.max(axis=1)
        places = layout.places[per_element.argmax(axis=1)] + stretch.start
        self._worst_places = np.where((worst > self._worst)[:, None], places, self._worst_places)
        self._worst = np.maximum(self._worst, worst)
        return np.asarray(squares @ layout.copies)
