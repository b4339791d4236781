"""The one geometry type."""

from collections.abc import Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from polyrdm.elements import ELEMENTS, NUMBERS, RADII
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


def pairs_within(positions: Floats, radii: Floats) -> Ints:
    """[pairs, 2], the lesser first: the points whose spheres meet, in time linear in their number."""
    tree = KDTree(positions, balanced_tree=False, compact_nodes=False)
    pairs = tree.query_pairs(2 * radii.max(), output_type="ndarray")
    return np.asarray(pairs[lengths(positions, pairs) < radii[pairs[:, 0]] + radii[pairs[:, 1]]])


def lengths(positions: Floats, pairs: Ints) -> Floats:
    """[..., pairs] from [..., atoms, xyz]."""
    steps = positions.take(pairs[:, 0], axis=-2) - positions.take(pairs[:, 1], axis=-2)
    return np.asarray(np.sqrt(np.einsum("...x,...x->...", steps, steps)))


def frozen(array: _Array) -> _Array:
    array.flags.writeable = False
    return array
