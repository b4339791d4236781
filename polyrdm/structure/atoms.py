"""The one geometry type."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from polyrdm.structure.elements import ELEMENTS, NUMBERS, RADII
from polyrdm.structure.space import pairs_within
from polyrdm.types import Floats, Ints

BOND_SLACK = 0.4
"""Ångström. Atoms are bonded up to this far beyond the sum of their covalent radii."""
_Array = TypeVar("_Array", bound=np.ndarray)


class Structure:
    """Immutable atoms, in the order of the matrices. Atoms that are near in space need not be in order."""

    def __init__(self, elements: Sequence[str], positions: ArrayLike) -> None:
        self._numbers = frozen(np.array([NUMBERS[symbol] for symbol in elements]))
        self._positions = frozen(np.array(positions, float).reshape(len(elements), 3))

    def __repr__(self) -> str:
        return f"<Structure of {self.name}>"

    @property
    def numbers(self) -> Ints:
        """[atoms]: the atomic numbers."""
        return self._numbers

    @property
    def positions(self) -> Floats:
        """[atoms, xyz] in ångström."""
        return self._positions

    @property
    def geometry(self) -> Floats:
        """What tells one conformation from another."""
        return self.positions

    def at(self, geometry: Floats) -> "Structure":
        """The same atoms in another conformation."""
        return Structure(self.elements, geometry)

    def part(self, atoms: Ints) -> "Structure":
        """Some of the atoms, with their bonds cut."""
        return Structure([ELEMENTS[number - 1] for number in self.numbers[atoms]], self.positions[atoms])

    @property
    def species(self) -> frozenset[str]:
        """The elements for which a level is resolved."""
        return frozenset(ELEMENTS[number - 1] for number in np.flatnonzero(np.bincount(self.numbers)))

    @cached_property
    def bonds(self) -> Ints:
        """[bonds, 2]: pairs of atoms, the lesser first."""
        return frozen(pairs_within(self.positions, RADII[self.numbers] + BOND_SLACK / 2))

    @property
    def first_atoms(self) -> Ints:
        """[blocks + 1]: where each run of atoms begins that matrices store as a block."""
        return np.arange(len(self.numbers) + 1)

    @property
    def elements(self) -> list[str]:
        return [ELEMENTS[number - 1] for number in self.numbers.tolist()]

    @property
    def name(self) -> str:
        """The formula, in Hill's order."""
        counts = {ELEMENTS[number - 1]: n for number, n in enumerate(np.bincount(self.numbers)) if n}
        order = sorted(counts, key=lambda symbol: ("C" not in counts or symbol not in ("C", "H"), symbol))
        return "".join(symbol + str(counts[symbol]) * int(counts[symbol] > 1) for symbol in order)

    def label(self, atom: int) -> str:
        """How messages name an atom."""
        return f"atom {atom} ({ELEMENTS[self.numbers[atom] - 1]})"


@dataclass(frozen=True, eq=False)
class Frames:
    """Geometries of one set of atoms. Each row of `geometries` is what `structure.at` takes.

    A batch of one frame is still answered with lists.
    """

    structure: Structure
    geometries: Floats
    is_batch: bool

    @classmethod
    def of(cls, structure: Structure, geometries: Floats | None = None) -> "Frames":
        """A batch, or else the structure alone."""
        is_batch = geometries is not None
        return cls(structure, structure.geometry[None] if geometries is None else geometries, is_batch)

    def __len__(self) -> int:
        return len(self.geometries)

    def __getitem__(self, row: int) -> Structure:
        return self.structure.at(self.geometries[row])

    def between(self, start: int, stop: int) -> "Frames":
        return replace(self, geometries=self.geometries[start:stop])

    def gathered(self, answers: Sequence[dict[str, Any]]) -> dict[str, Any]:
        """From an answer for each frame."""
        return (
            {key: [answer[key] for answer in answers] for key in answers[0]} if self.is_batch else answers[0]
        )


def frozen(array: _Array) -> _Array:
    array.flags.writeable = False
    return array
