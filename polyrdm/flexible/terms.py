"""From a pair's features to its terms of the operator, and back for training.

A pair adds multipoles to its first atom, a block of M on that atom, and a block of M between the two. Each is
linear in the features, through weights [features, channels] for each order.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import groupby, pairwise, starmap

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from polyrdm.flexible.features import ORDERS, Surroundings
from polyrdm.flexible.pairs import Class, Pairs
from polyrdm.flexible.sources import CARRIER, learned_momenta
from polyrdm.integrals.harmonics import Momenta, by_order, matrices_by_order, rotations, turned
from polyrdm.level import Level
from polyrdm.level.molecule import atom_sizes, molecule, orbital_momenta
from polyrdm.structure import Structure
from polyrdm.types import Floats, Ints

Terms = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Amplitudes [sources, pairs], and blocks [first's orbitals, first's or second's orbitals, pairs]."""


@dataclass(frozen=True)
class Channels:
    """The independent tensors about a pair's axis, given the shells of its sources and of its two atoms."""

    sources: Momenta
    first: Momenta
    second: Momenta

    @cached_property
    def patterns(self) -> list[np.ndarray]:
        """By order, [1 or 2, channels, values]: what a feature's real and imaginary parts multiply."""
        bases = (
            by_order(self.sources),
            *(
                matrices_by_order(self.first, other, own)
                for other, own in ((self.first, True), (self.second, False))
            ),
        )
        found = []
        for order in range(ORDERS):
            chosen = [
                np.reshape([t for m, t in basis if m == order], (-1, basis[0][1].size)) for basis in bases
            ]
            whole = block_diag(*chosen)
            found.append(np.array([whole.real, whole.imag][: 1 + bool(order)], np.float32))
        return found

    @cached_property
    def sizes(self) -> list[int]:
        return [2 * sum(shells) + len(shells) for shells in (self.sources, self.first, self.second)]

    def spread(self, weights: Sequence[np.ndarray]) -> np.ndarray:
        """[real features, values]: one matrix for all orders."""
        return stacked([own @ pattern for own, pattern in zip(weights, self.patterns, strict=True)])

    def turned(self, terms: Terms, turns: Sequence[np.ndarray], back: bool = False) -> Terms:
        def block(values: np.ndarray, columns: Momenta) -> np.ndarray:
            return turned(turned(values, 1, columns, turns, back), 0, self.first, turns, back)

        return (
            turned(terms[0], 0, self.sources, turns, back),
            block(terms[1], self.first),
            block(terms[2], self.second),
        )

    def split(self, values: np.ndarray) -> Terms:
        sources, first, second = self.sizes
        amplitudes, own, shared = np.split(values, [sources, sources + first**2])
        return amplitudes, own.reshape(first, first, -1), shared.reshape(first, second, -1)


@cache
def channels_of(elements: tuple[str, str], level: Level) -> Channels:
    return Channels(learned_momenta(elements[0]), *(orbital_momenta(element, level) for element in elements))


@dataclass(frozen=True, eq=False)
class Group:
    """The pairs of one class. `features` is [real features, pairs], with `counts` of each order."""

    name: Class
    level: Level
    first: Ints
    second: Ints
    features: np.ndarray
    counts: list[int]
    turns: list[np.ndarray]

    @property
    def channels(self) -> Channels:
        return channels_of(self.name.elements, self.level)

    def by_order(self, rows: np.ndarray) -> list[np.ndarray]:
        """[1 or 2, features, any] from [real features, any]."""
        parts = np.split(rows, np.cumsum([self.counts[0], *(2 * count for count in self.counts[1:-1])]))
        return [part.reshape(1 + bool(order), -1, rows.shape[1]) for order, part in enumerate(parts)]

    def terms(self, spread: np.ndarray) -> Terms:
        return self.channels.turned(self.channels.split(spread.T @ self.features), self.turns)

    def about_axes(self, terms: Terms) -> np.ndarray:
        """[values, pairs]: the transpose of `terms`, but for the weights and features."""
        local = self.channels.turned(terms, self.turns, back=True)
        return np.concatenate([part.reshape(-1, len(self.first)) for part in local])


def stacked(by_order: Sequence[np.ndarray]) -> np.ndarray:
    """The reverse of `Group.by_order`."""
    return np.concatenate([part for parts in by_order for part in parts])


def groups(
    pairs: Pairs, types: Sequence[str], fields: Floats, level: Level, at_once: int = 2**62
) -> Iterator[Group]:
    """`types` are all that the model knows, and `fields` [xyz, atoms] is the electric field.

    Features are computed for `at_once` pairs, so a class may come in several groups.
    """
    surroundings = Surroundings(pairs, types, fields)
    highest = max(ORDERS - 1, *(max(orbital_momenta(element, level)) for element in pairs.structure.species))
    for kind, classes in groupby(pairs.classes(), lambda each: each[0].kind):
        # Classes of one kind have the same features, which are quicker to compute together.
        names, members = zip(*classes, strict=True)
        every, ends = np.concatenate(members), np.cumsum([0, *map(len, members)])
        for start in range(0, len(every), at_once):
            chosen = every[start : start + at_once]
            turns = rotations(pairs.axes[:, chosen], highest)
            by_order = surroundings.features(kind, chosen, turns)
            features, counts = stacked(by_order), [part.shape[1] for part in by_order]
            for name, own in zip(
                names, starmap(slice, pairwise((ends - start).clip(0, len(chosen)))), strict=True
            ):
                if len(some := chosen[own]):
                    own_turns = [np.ascontiguousarray(turn[..., own]) for turn in turns]
                    yield Group(
                        name,
                        level,
                        pairs.first[some],
                        pairs.second[some],
                        features[:, own],
                        counts,
                        own_turns,
                    )


class Places:
    """Where a structure's terms go: each atom's amplitudes in turn, and the elements of half of M.

    `locate` says where rows and columns lie in M's flat values. M is between spherical functions, which take
    the first of each atom's places.
    """

    def __init__(self, structure: Structure, level: Level, locate: Callable[[Ints, Ints], Ints]) -> None:
        counts = {element: channels_of((element, element), level).sizes[0] for element in structure.species}
        self.sources = np.cumsum([0, *map(counts.__getitem__, structure.elements)])
        self._orbitals, self._locate = np.cumsum([0, *atom_sizes(structure, level)]), locate

    def add(self, amplitudes: np.ndarray, half: np.ndarray, group: Group, spread: np.ndarray) -> None:
        terms = group.terms(spread)
        for flat, place, values in zip(
            (amplitudes, half, half, amplitudes), self._of(group), (*terms, -terms[0][CARRIER]), strict=True
        ):
            np.add.at(flat, place.ravel(), values.astype(flat.dtype, copy=False).ravel())

    def take(self, amplitudes: np.ndarray, half: np.ndarray, group: Group) -> np.ndarray:
        """[values, pairs]: the transpose of `add`, but for the weights and features."""
        moved, own, shared, taken = map(
            np.take, (amplitudes, half, half, amplitudes), self._of(group), strict=True
        )
        moved[CARRIER] -= taken
        return group.about_axes((moved, own, shared))

    def _of(self, group: Group) -> list[Ints]:
        """For each of the group's terms, and then for the charge that its pairs take from their second
        atoms."""
        count, height, width = group.channels.sizes
        rows = self._orbitals[group.first] + np.arange(height)[:, None]
        return [
            self.sources[group.first] + np.arange(count)[:, None],
            self._locate(rows[:, None], rows),
            self._locate(rows[:, None], self._orbitals[group.second] + np.arange(width)[:, None]),
            self.sources[group.second] + CARRIER,
        ]


def to_spherical(structure: Structure, level: Level) -> sparse.coo_array:
    """[m, m]: in the columns of M's places, the spherical functions in terms of the orbitals."""
    blocks = {}
    for element in structure.species:
        mol = molecule(Structure([element], [0, 0, 0]), level)
        block = mol.cart2sph_coeff() if level.cartesian else np.eye(mol.nao)
        blocks[element] = sparse.coo_array(np.pad(block, ((0, 0), (0, mol.nao - block.shape[1]))))
    return sparse.coo_array(sparse.block_diag([blocks[element] for element in structure.elements]))
