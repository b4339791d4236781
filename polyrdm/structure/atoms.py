"""The one geometry type."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from polyrdm.errors import InputError
from polyrdm.structure.elements import ELEMENTS, NUMBERS, RADII
from polyrdm.structure.space import lengths, pairs_within
from polyrdm.types import Floats, Ints

if TYPE_CHECKING:
    from ase import Atoms

BOND_SLACK = 0.4
"""Ångström. Atoms are bonded up to this far beyond the sum of their covalent radii."""
_STRAY_SLACK = 0.1
"""More for a hydrogen that would otherwise have no bond: builders leave them far out."""


class Residues(NamedTuple):
    """`of_atoms` [atoms] numbers each one's residue. `names` are as in the file, such as ALA12."""

    of_atoms: Ints
    names: list[str]

    def sums(self, by_atom: Floats) -> list[float]:
        return list(np.bincount(self.of_atoms, by_atom, len(self.names)).tolist())


class Structure:
    """Immutable atoms, in the order of the matrices. Atoms that are near in space need not be in order."""

    residues: Residues | None = None

    def __init__(
        self,
        elements: Sequence[str],
        positions: ArrayLike,
        bonds: Ints | None = None,
        residues: Residues | None = None,
    ) -> None:
        """`bonds` are found from the distances, unless they are given."""
        self._bonds, self.residues = bonds, residues
        self._numbers = frozen(np.array([NUMBERS[symbol] for symbol in elements], int))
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

    def at(self, geometry: Floats) -> Structure:
        """The same atoms and bonds in another conformation."""
        return Structure(self.elements, geometry, self.bonds, self.residues)

    def part(self, atoms: Ints) -> Structure:
        """Some of the atoms, with their bonds cut."""
        return Structure([ELEMENTS[number - 1] for number in self.numbers[atoms]], self.positions[atoms])

    @property
    def species(self) -> frozenset[str]:
        """The elements for which a level is resolved."""
        return frozenset(ELEMENTS[number - 1] for number in np.flatnonzero(np.bincount(self.numbers)))

    @cached_property
    def bonds(self) -> Ints:
        """[bonds, 2]: pairs of atoms, the lesser first."""
        if self._bonds is not None:
            return frozen(self._bonds)
        radii = RADII[self.numbers] + BOND_SLACK / 2
        pairs = pairs_within(self.positions, radii + _STRAY_SLACK * (self.numbers == 1))
        excess = lengths(self.positions, pairs) - radii[pairs].sum(axis=1)
        least = np.full(len(radii), np.inf)
        np.minimum.at(least, pairs, excess[:, None])
        is_nearest = (
            (least[pairs] == excess[:, None])
            & (self.numbers[pairs] == 1)
            & (self.numbers[pairs[:, ::-1]] > 1)
        )
        return frozen(np.asarray(pairs[(excess < 0) | is_nearest.any(axis=1)]))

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

    def to_ase(self) -> Atoms:
        from ase import Atoms

        return Atoms(numbers=self.numbers, positions=self.positions)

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
    first: int = 0
    """The number of the first, among all that were asked for."""

    @classmethod
    def of(cls, structure: Structure, geometries: Floats | None = None) -> Frames:
        """A batch, or else the structure alone."""
        is_batch = geometries is not None
        return cls(structure, structure.geometry[None] if geometries is None else geometries, is_batch)

    def __len__(self) -> int:
        return len(self.geometries)

    def __getitem__(self, row: int) -> Structure:
        return self.structure.at(self.geometries[row])

    def rows(self, row: int | None) -> range:
        """One frame's number, checked, or else all."""
        if row is not None and not 0 <= row < len(self):
            raise InputError("row", f"the result has no such conformation; give 0 to {len(self) - 1}")
        return range(len(self)) if row is None else range(row, row + 1)

    def only(self) -> Structure:
        if len(self) > 1:
            raise InputError("structure", f"it has {len(self)} frames, and this takes one")
        return self.structure

    def between(self, start: int, stop: int) -> Frames:
        return replace(self, geometries=self.geometries[start:stop], first=self.first + start)

    def gathered(self, answers: Sequence[dict[str, Any]]) -> dict[str, Any]:
        """From an answer for each frame."""
        return (
            {key: [answer[key] for answer in answers] for key in answers[0]} if self.is_batch else answers[0]
        )


def frozen[A: np.ndarray](array: A) -> A:
    array.flags.writeable = False
    return array


def side_by_side(structures: Sequence[Structure], gap: float = 10) -> Structure:
    """One structure in which they lie `gap` ångström apart or more, so that they can share a search."""
    step = max(np.ptp(each.positions[:, 0]) for each in structures) + gap
    positions = [
        each.positions - each.positions.min(axis=0) + [step * number, 0, 0]
        for number, each in enumerate(structures)
    ]
    firsts = np.cumsum([0, *map(len, positions)])
    bonds = np.vstack([each.bonds + first for each, first in zip(structures, firsts, strict=False)])
    return Structure(
        [element for each in structures for element in each.elements], np.vstack(positions), bonds
    )
