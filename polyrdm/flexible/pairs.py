"""The directed pairs of near atoms, in classes that share weights.

A class depends only on the bonds, so no pair changes class as a chain bends or twists.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from polyrdm.structure import Structure
from polyrdm.structure.elements import ELEMENTS, RADII
from polyrdm.structure.groups import degrees
from polyrdm.structure.space import pairs_within
from polyrdm.types import Floats, Ints

CUTOFF = 5.0
"""Ångström."""
Kind = Literal["bond", "angle", "torsion", "contact"]
KINDS: tuple[Kind, ...] = ("bond", "angle", "torsion", "contact")
"""The atoms are one, two, three or more bonds apart."""


class Class(NamedTuple):
    """A bond's ends are types of atom, such as C4 for a carbon with four neighbours. Others' are elements."""

    kind: Kind
    first: str
    second: str

    @property
    def elements(self) -> tuple[str, str]:
        return element_of(self.first), element_of(self.second)


def element_of(atom_type: str) -> str:
    return atom_type.rstrip("0123456789")


def atom_types(structure: Structure) -> list[str]:
    return list(map("{}{}".format, structure.elements, degrees(structure).tolist(), strict=True))


@dataclass(frozen=True, eq=False)
class Pairs:
    """`first`, `second`, `kinds` and `lengths` are [pairs], and `axes` [xyz, pairs] point from first to
    second.

    `gaps` are the lengths less the covalent radii, in ångström.
    """

    structure: Structure
    first: Ints
    second: Ints
    kinds: Ints
    lengths: Floats
    gaps: Floats
    axes: Floats

    @classmethod
    def of(cls, structure: Structure) -> Pairs:
        count, positions = len(structure.numbers), structure.positions
        near = pairs_within(positions, np.full(count, CUTOFF / 2))
        first, second = np.divmod(np.sort(np.append(near @ [count, 1], near @ [1, count])), count)
        bonded = csr_array((np.ones(len(structure.bonds), bool), structure.bonds.T), (count, count))
        paths = [bonded := bonded + bonded.T, bonded @ bonded, bonded @ bonded @ bonded]
        kinds = np.array([*(path[first, second] for path in paths), np.ones(len(first))]).argmax(axis=0)
        steps, radii = (positions[second] - positions[first]).T, RADII[structure.numbers]
        lengths = np.linalg.norm(steps, axis=0)
        return cls(
            structure, first, second, kinds, lengths, lengths - radii[first] - radii[second], steps / lengths
        )

    @cached_property
    def types(self) -> np.ndarray:
        return np.array(atom_types(self.structure))

    def classes(self) -> Iterator[tuple[Class, Ints]]:
        """Each with the numbers of its pairs."""
        names, numbers = np.unique(
            [self.types, np.take(ELEMENTS, self.structure.numbers - 1)], return_inverse=True
        )
        ends = (
            numbers.reshape(2, -1)[(self.kinds > 0).astype(int), end] for end in (self.first, self.second)
        )
        codes = np.ravel_multi_index((self.kinds, *ends), shape := (len(KINDS), len(names), len(names)))
        for code in np.unique(codes):
            kind, first, second = np.unravel_index(code, shape)
            yield Class(KINDS[kind], str(names[first]), str(names[second])), np.flatnonzero(codes == code)
