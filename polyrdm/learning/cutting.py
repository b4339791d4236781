"""Capped fragments of a structure, made of whole rings, conjugated groups and atoms, with their twigs."""

from collections import deque
from collections.abc import Iterable

import numpy as np
from numpy.random import Generator

from polyrdm.structure import Structure
from polyrdm.structure.elements import RADII
from polyrdm.structure.groups import degrees, in_small_ring, neighbours, unsaturated
from polyrdm.structure.space import connected
from polyrdm.types import Ints

_LONGEST_LINK = 7
"""Bonds. Atoms that are farther apart along the chain get a piece each."""
_CAP = RADII[1] + 0.02


class Cutter:
    """With `weak`, the bond from an unsaturated carbon to an ether's oxygen or sulphur may be cut too."""

    def __init__(self, structure: Structure, weak: bool = False) -> None:
        self.structure, self._around, self._degrees = structure, neighbours(structure), degrees(structure)
        self._groups = connected(len(self._around), structure.bonds[self._uncut(weak)])
        order = self._groups.argsort(kind="stable")
        self._members = np.split(order, np.flatnonzero(np.diff(self._groups[order])) + 1)
        self.heavy: Ints = np.bincount(self._groups, structure.numbers > 1).astype(int)
        """[groups]: the atoms other than hydrogen."""

    def around(self, atoms: Iterable[int], size: int, random: Generator) -> Structure:
        """With those atoms, and about `size` other than hydrogen if the molecules have so many."""
        first, *others = map(int, atoms)
        linked = [first, *(atom for other in others for atom in self._link(first, other))]
        chosen = self._closed(set(self._groups[linked].tolist()))
        while self._size(chosen) < size:
            beside = sorted({int(self._groups[outer]) for _, outer in self._cuts(chosen)})
            grown = [self._closed(chosen | {group}) for group in beside]
            if not (grown := [each for each in grown if self._size(each) <= 1.3 * size]):
                break
            gains = np.array(list(map(self._size, grown))) - self._size(chosen)
            chosen = grown[random.choice(len(grown), p=gains / gains.sum())]
        return self._capped(chosen)

    def _uncut(self, weak: bool) -> np.ndarray:
        """[bonds]."""
        numbers, count = self.structure.numbers, len(self._around)
        multiple, terminal = unsaturated(self.structure), self._degrees == 1
        ends, others = np.concatenate([self.structure.bonds, self.structure.bonds[:, ::-1]]).T
        acyl = np.bincount(ends, (multiple & terminal)[others], count) > 0
        # Such an atom's multiple bond is to one with a widened octet, as in P=N.
        unpaired = np.bincount(ends, multiple[others], count) == 0
        donor = np.isin(numbers, [7, 8, 16, 34]) & (self._degrees < 4)
        conjugated = multiple[others] | unpaired[ends]
        conjugated |= donor[others] & (acyl[ends] | (numbers[others] == 7) | (not weak))
        is_twig = np.bincount(ends, numbers[others] > 1, count) < 2  # Such as hydrogen, or a methyl group.
        uncut = ((terminal | is_twig)[ends] | multiple[ends] & conjugated).reshape(2, -1).any(axis=0)
        uncut[~uncut] = [in_small_ring(self._around, *bond) for bond in self.structure.bonds[~uncut].tolist()]
        return np.asarray(uncut)

    def _link(self, start: int, goal: int) -> list[int]:
        """The atoms of a short way along the bonds, or else the goal alone."""
        ways, seen = deque([[start]]), {start}
        while ways and len(way := ways.popleft()) <= _LONGEST_LINK + 1:
            if way[-1] == goal:
                return way
            ways += [[*way, atom] for atom in self._around[way[-1]] if atom not in seen]
            seen.update(self._around[way[-1]])
        return [goal]

    def _closed(self, groups: set[int]) -> set[int]:
        """A cap goes on a tetrahedral atom where it can, so that an ether does not become an alcohol. Two
        caps never stand for one atom."""
        for _ in range(3):
            cuts = self._cuts(groups)
            outers = [outer for _, outer in cuts]
            groups = groups | {
                int(self._groups[outer])
                for inner, outer in cuts
                if outers.count(outer) > 1
                or (self._degrees[inner] < 4 and self.heavy[self._groups[outer]] < 5)
            }
        return groups

    def _size(self, groups: set[int]) -> int:
        return int(self.heavy[list(groups)].sum())

    def _atoms(self, groups: set[int]) -> list[int]:
        return sorted(atom for group in groups for atom in self._members[group].tolist())

    def _cuts(self, groups: set[int]) -> list[tuple[int, int]]:
        """Each cut bond's inner and outer atom."""
        own = set(atoms := self._atoms(groups))
        return [(atom, other) for atom in atoms for other in self._around[atom] if other not in own]

    def _capped(self, groups: set[int]) -> Structure:
        whole, atoms = self.structure, self._atoms(groups)
        inner, outer = np.array(self._cuts(groups), int).reshape(-1, 2).T
        bonds = whole.positions[outer] - whole.positions[inner]
        bonds *= ((RADII[whole.numbers[inner]] + _CAP) / np.linalg.norm(bonds, axis=1))[:, None]
        positions = np.vstack([whole.positions[atoms], whole.positions[inner] + bonds])
        elements = whole.part(np.array(atoms)).elements + ["H"] * len(inner)
        return Structure(elements, positions - positions.mean(axis=0))
