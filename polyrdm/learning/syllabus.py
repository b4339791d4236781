"""Which fragments are worth a reference."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.random import Generator

from polyrdm.errors import InputError, listed
from polyrdm.flexible.domain import Domain
from polyrdm.flexible.pairs import atom_types
from polyrdm.flexible.training import MAX_ORBITALS
from polyrdm.learning.cutting import Cutter
from polyrdm.learning.shaking import melted, rattled, shaken, warmed
from polyrdm.level import Level
from polyrdm.level.molecule import n_orbitals
from polyrdm.structure import Structure
from polyrdm.structure.checks import find_flaw
from polyrdm.structure.force_field import lewis_structure
from polyrdm.structure.groups import longest_conjugation, neighbours
from polyrdm.structure.space import pairs_within
from polyrdm.types import Floats, Ints

_SIZE, _TWO_RINGS = 9, 14
"""Atoms other than hydrogen, to which a fragment grows unless its groups are larger."""
_PAIRS, _LINKS = 0.25, 0.3
"""The shares of fragments that are cut around a contact, and that have room for two large groups."""
_TRIES = 20


class TooLarge(InputError):
    """No fragment that can be trained on holds some atoms."""


def heavy_atoms(structure: Structure) -> int:
    return int((structure.numbers > 1).sum())


class Syllabus:
    """Of some frames, for which `field` names the input. Fragments are cut from its `sources`."""

    def __init__(self, frames: Sequence[Structure], level: Level, field: str, weak: bool) -> None:
        self._level, self._field, self._weak, self._frames = level, field, weak, len(frames)
        self._cutters = [Cutter(frame, weak) for frame in frames]
        largest = np.median(np.repeat(self._cutters[0].heavy, self._cutters[0].heavy))
        self._two_groups = 2 * int(largest) + 2
        self._size = max(_SIZE + int(largest) // 2, min(self._two_groups, _TWO_RINGS))
        self._limit = MAX_ORBITALS

    @property
    def sources(self) -> list[Structure]:
        return [cutter.structure for cutter in self._cutters]

    def add_melt(self, random: Generator) -> None:
        """A lone chain or a relaxed one lacks the contacts that the model will be asked about."""
        cutter = self._cutters[0]
        pieces = [
            self._cut(cutter, [atom], self._size - 2, random)
            for atom in random.integers(len(cutter.structure.numbers), size=8)
        ]
        self._cutters[self._frames :] = [
            Cutter(melted([piece for piece in pieces if piece], random), self._weak)
        ]

    def chemistry(self, known: Sequence[Structure], random: Generator) -> list[Structure]:
        """The few fragments that, with those known, have every kind of bond, angle and near pair."""
        found: list[Structure] = []
        for cutter in self._cutters:
            # Conjugation goes first, since it is the likeliest to be too large.
            while gaps := Domain.around([*known, *found]).unseen(cutter.structure):
                found.append(self._needed(cutter, gaps[0], random))
                if any(np.array_equal(gaps[0], gap) for gap in Domain.around(found).unseen(cutter.structure)):
                    raise self._too_large(cutter.structure, gaps[0])
        return found

    def extremes(self, known: Sequence[Structure], most: int, random: Generator) -> list[Structure]:
        """Fragments as they lie, around the strains and contacts that go beyond those known."""
        found: list[Structure] = []
        for cutter in self._cutters:
            tried = set[bytes]()
            while len(found) < most:
                beyond = Domain.around([*known, *found]).beyond(cutter.structure)
                if (atoms := next((each for each in beyond if each.tobytes() not in tried), None)) is None:
                    break
                tried.add(atoms.tobytes())
                found += filter(None, [self._cut(cutter, atoms, self._size - 1, random)])
        return found

    def drawn(
        self, count: int, known: Sequence[Structure], squares: Sequence[Floats] | None, random: Generator
    ) -> list[Structure]:
        """Shaken fragments, where `squares`, [atoms] for each source, expects the errors. With no model yet,
        they go to the surroundings that are known least."""
        by_source, found = list(map(_surroundings, self.sources)), list[Structure]()
        kinds, numbers, counts = np.unique(np.concatenate(by_source), return_inverse=True, return_counts=True)
        seen = Counter(kind for structure in known for kind in _surroundings(structure))
        # Caps give the melt surroundings that the polymer lacks, and a rare one matters more than its share.
        shares = np.isin(kinds, np.concatenate(by_source[:-1])) * counts**-0.7
        starts = np.cumsum([0, *map(len, by_source)])
        errors = (
            1
            if squares is None
            else np.concatenate(squares) * np.array([1 + seen[k] for k in kinds])[numbers]
        )
        for _ in range(_TRIES * count):
            if len(found) == count:
                break
            weights = errors * (shares / [1 + seen[kind] for kind in kinds])[numbers]
            atom = random.choice(len(weights), p=weights / weights.sum())
            source = int(np.searchsorted(starts, atom, "right")) - 1
            if fragment := self._varied(self._cutters[source], atom - starts[source], random):
                found.append(fragment)
                seen.update(_surroundings(fragment))
        return found

    def _varied(self, cutter: Cutter, atom: int, random: Generator) -> Structure | None:
        atoms, size = [atom], self._size + int(random.integers(-1, 2))
        if (chance := random.random()) > 1 - _LINKS:
            size = max(size, self._two_groups)
        elif chance < _PAIRS:
            cutter = self._cutters[-1]
            atoms = random.permutation(_contacts(cutter.structure))[0].tolist()
        if (fragment := self._cut(cutter, atoms, size, random)) and heavy_atoms(fragment) <= 1.4 * size:
            return (rattled if random.random() < 0.15 else shaken)(fragment, random)
        return None

    def check(self, trained: Sequence[Structure], random: Generator) -> Structure:
        """One piece, larger than those if a molecule is. Later fragments stay below its size."""
        largest, cutter = max(map(heavy_atoms, trained)), self._cutters[0]
        pieces = [
            cutter.around([atom], size, random)
            for size in range(max(largest + 2, 2 * self._size - 1), 3 * largest + _SIZE, 4)
            for atom in random.integers(len(cutter.structure.numbers), size=4)
        ]
        pieces = [piece for piece in pieces if _is_sound(piece)] or list(trained)
        wanted = min(max(largest + 2, 2 * self._size - 1), max(map(heavy_atoms, pieces)))
        return warmed(min((each for each in pieces if heavy_atoms(each) >= wanted), key=heavy_atoms), random)

    def stay_below(self, check: Structure) -> None:
        if heavy_atoms(check) > 1.6 * self._size:
            self._limit = min(MAX_ORBITALS, n_orbitals(check, self._level) - 1)

    def _cut(self, cutter: Cutter, atoms: Iterable[int], size: int, random: Generator) -> Structure | None:
        fragment = cutter.around(atoms, size, random)
        return fragment if n_orbitals(fragment, self._level) <= self._limit and _is_sound(fragment) else None

    def _needed(self, cutter: Cutter, atoms: Ints, random: Generator) -> Structure:
        for size in range(self._size, -1, -1):
            if fragment := self._cut(cutter, atoms[:3], size, random):
                return fragment
        if n_orbitals(cutter.around(atoms[:3], 0, random), self._level) > self._limit:
            raise self._too_large(cutter.structure, atoms)
        raise InputError(
            self._field,
            f"no neutral closed shell has the bonds around {listed(map(cutter.structure.label, atoms[:3]))}; "
            "it is an ion or a radical there, or atoms clash",
        )

    def _too_large(self, structure: Structure, atoms: Ints) -> TooLarge:
        return TooLarge(
            self._field,
            f"{listed(map(structure.label, atoms[:3]))} lie in rings or conjugated groups (the longest has "
            f"{len(longest_conjugation(structure))} atoms) that cannot be cut, and that exceed a fragment's "
            f"{MAX_ORBITALS} orbitals at {self._level}. This method is local, and fails for long conjugation",
        )


def _is_sound(fragment: Structure) -> bool:
    return not find_flaw(fragment) and lewis_structure(fragment) is not None


def _contacts(structure: Structure) -> Ints:
    """[pairs, 2]: near atoms, most of which belong to different pieces."""
    pairs = pairs_within(structure.positions, np.full(len(structure.numbers), 1.6))
    apart = np.ptp(pairs, axis=1) > len(structure.numbers) // 8
    return pairs[apart] if apart.any() else pairs


def _surroundings(structure: Structure) -> list[str]:
    """[atoms]: the type of each, with those of its neighbours."""
    types = atom_types(structure)
    return [
        own + "".join(sorted(map(types.__getitem__, others)))
        for own, others in zip(types, neighbours(structure), strict=True)
    ]
