"""Some references together: the map from weights to the rows of their equations, and its transpose."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from polyrdm.flexible.equations import Equations
from polyrdm.flexible.pairs import Class
from polyrdm.flexible.terms import Group, Places
from polyrdm.level import Level
from polyrdm.level.molecule import n_orbitals
from polyrdm.structure import Structure
from polyrdm.structure.atoms import side_by_side

Rows = Iterable[tuple[Equations, np.ndarray]]
_Terms = tuple[np.ndarray, np.ndarray]


class Batch:
    """Its molecules lie side by side, as one structure. Their pairs and equations are read when needed."""

    def __init__(
        self,
        structures: Sequence[Structure],
        level: Level,
        groups: Callable[[], list[Group]],
        equations: Sequence[Callable[[], Equations]],
    ) -> None:
        self.groups, self.equations = groups, equations
        self._sizes = sizes = np.array([n_orbitals(structure, level) for structure in structures])
        # Each molecule's M is dense, and follows the one before.
        row_starts = np.cumsum([0, *sizes.repeat(sizes)[:-1]]) - (sizes.cumsum() - sizes).repeat(sizes)
        self._places = Places(
            side_by_side(structures), level, lambda rows, columns: row_starts[rows] + columns
        )
        self._cuts = self._places.sources[np.cumsum([len(structure.numbers) for structure in structures])]

    def rows(self, spreads: Mapping[Class, np.ndarray]) -> Rows:
        flat, by_molecule = self._zeros()
        for group in self.groups():
            if group.name in spreads:
                self._places.add(*flat, group, spreads[group.name])
        for read, terms in zip(self.equations, by_molecule, strict=True):
            yield (equations := read()), equations.rows(*terms)

    def slopes(self, rows: Rows) -> Iterator[tuple[Group, np.ndarray]]:
        """For each group, [values, pairs] about the pairs' axes."""
        flat, by_molecule = self._zeros()
        for (equations, given), (amplitudes, half) in zip(rows, by_molecule, strict=True):
            amplitudes[:], half[:] = equations.slopes(given.astype(np.float32))
        return ((group, self._places.take(*flat, group)) for group in self.groups())

    def subtract(self, spreads: Mapping[Class, np.ndarray]) -> None:
        """From the targets, what those weights make already."""
        targets = [equations.target - rows for equations, rows in self.rows(spreads)]
        self.equations = [partial(_retargeted, *each) for each in zip(self.equations, targets, strict=True)]

    def each(self, rows: Callable[[Equations], np.ndarray]) -> Rows:
        return ((equations, rows(equations)) for equations in (read() for read in self.equations))

    def _zeros(self) -> tuple[_Terms, list[_Terms]]:
        """All amplitudes and all of M, flat, and views of each molecule's."""
        amplitudes, half = np.zeros(self._cuts[-1], np.float32), np.zeros(np.sum(self._sizes**2), np.float32)
        squares = map(
            np.reshape,
            np.split(half, np.cumsum(self._sizes**2)[:-1]),
            zip(self._sizes, self._sizes, strict=True),
            strict=True,
        )
        return (amplitudes, half), list(zip(np.split(amplitudes, self._cuts[:-1]), squares, strict=True))


def _retargeted(read: Callable[[], Equations], target: np.ndarray) -> Equations:
    return replace(read(), target=target)
