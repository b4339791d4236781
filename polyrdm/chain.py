"""A chain: a checked sequence of a family's blocks, and the axial distances between them."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from numbers import Integral
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from polyrdm.errors import InputError, listed
from polyrdm.family import MAX_BLOCKS, Family
from polyrdm.structure import Structure
from polyrdm.structure.atoms import BOND_SLACK, frozen
from polyrdm.structure.checks import UNITS, find_clash, find_flaw, has_valences, unit_hint
from polyrdm.structure.elements import NUMBERS, RADII
from polyrdm.structure.space import lengths
from polyrdm.types import Distances, Floats, Ints, Name, Spec

FieldName = Callable[[int, int], str]
"""What the user calls a distance, by its row and column."""
_ATOMS_AT_ONCE = 2**16


def of_batch(row: int, column: int) -> str:
    return f"conformations[{row}][{column}]"


def of_one(row: int, column: int) -> str:
    return f"distances[{column}]"


@dataclass(frozen=True, eq=False, repr=False)
class Chain(Structure):
    """A structure that remembers its blocks. `Chain.build` checks its input; the plain constructor trusts it.

    `distances` is [blocks - 1] in ångström: block k's plane lies at the sum of the first k. The bonds are
    those at nominal distances, so one may be stretched as far as it takes.
    """

    family: Family
    sequence: tuple[str, ...]
    distances: Floats

    @classmethod
    def build(cls, family: Family, blocks: int | Sequence[str], distances: ArrayLike | None = None) -> Chain:
        """A chain from a monomer count or from block names, at nominal distances unless given."""
        names = family.sequence(int(blocks)) if isinstance(blocks, int | Integral) else tuple(blocks)
        sequence = _sound_sequence(family, names)
        chain = cls(family, sequence, nominal_distances(family, sequence))
        return chain if distances is None else chain.at(chain.checked([distances], of_one)[0])

    def __repr__(self) -> str:
        return f"<Chain of {self.name}, {self.distances.sum():.3f} Å>"

    def __len__(self) -> int:
        return len(self.sequence)

    def window(self, start: int, stop: int) -> Chain:
        """Blocks `start` to `stop - 1`, uncapped, with the first of them at z = 0."""
        return Chain(self.family, self.sequence[start:stop], self.distances[start : stop - 1])

    def at(self, geometry: Floats) -> Chain:
        return Chain(self.family, self.sequence, geometry)

    @property
    def geometry(self) -> Floats:
        return self.distances

    @property
    def species(self) -> frozenset[str]:
        return self.family.species

    @property
    def nominal(self) -> Floats:
        return self._atoms.nominal.copy()

    @property
    def numbers(self) -> Ints:
        return self._atoms.numbers

    @property
    def positions(self) -> Floats:
        return frozen(self.coordinates)

    @property
    def coordinates(self) -> Floats:
        """[atoms, xyz] in ångström, block by block: a new array, which the caller may change."""
        return np.asarray(self._frames(self.distances[None])[0])

    @cached_property
    def bonds(self) -> Ints:
        return self._atoms.bonds

    @property
    def first_atoms(self) -> Ints:
        return self._atoms.first_atoms

    @property
    def name(self) -> str:
        return f"{self.family.name}, {len(self)} blocks"

    def label(self, atom: int) -> str:
        return f"{super().label(atom)[:-1]} of {self.sequence[self._atoms.blocks[atom]]})"

    def sample(self, count: int, seed: int, sigma: float = 0.05) -> Floats:
        """[count, blocks - 1] distances in ångström: independent, normal, `sigma` of nominal wide.

        A larger count with the same seed begins with the same rows.
        """
        return self.nominal * np.random.default_rng(seed).normal(1, sigma, (count, len(self) - 1))

    def checked(self, rows: Sequence[ArrayLike] | Floats, field: FieldName = of_batch) -> Floats:
        """Conformations [rows, blocks - 1] in ångström, if in each the atoms keep apart and hold together."""
        distances = self.positive(rows, field)
        step = max(_ATOMS_AT_ONCE // len(self.numbers), 1)
        for start in range(0, len(distances), step):
            frames = self._frames(distances[start : start + step])
            if clash := find_clash(self, frames):
                row, (first, last) = start + clash.frame, self._atoms.blocks[list(clash.atoms)]
                column = first + np.argmin((distances[row] / self.nominal)[first:last])
                raise self._refusal(distances, row, column, field, f"is too short: {clash.message}")
            # One bond may be broken on purpose, but not every one.
            if len(links := self._atoms.links) > 1:
                longest = RADII[self.numbers[links]].sum(axis=1) + BOND_SLACK
                for row in np.flatnonzero(np.median(lengths(frames, links) / longest, axis=1) > 1)[:1]:
                    atoms = " and ".join(map(self.label, links[0]))
                    reason = f"breaks the chain apart, with most of its bonds, such as that of {atoms}"
                    raise self._refusal(
                        distances, start + row, self._atoms.blocks[links[0, 0]], field, reason
                    )
        return distances

    def positive(self, rows: Sequence[ArrayLike] | Floats, field: FieldName) -> Floats:
        """Conformations [rows, blocks - 1], if they are distances at all. Stored ones need be no more."""
        count = len(self) - 1
        for row, values in enumerate(rows):
            if np.shape(values) != (count,):
                whole = field(row, 0).removesuffix("[0]")
                raise InputError(whole, f"{count + 1} blocks need {count} distances, not {np.size(values)}")
        distances = np.array(rows, dtype=float).reshape(-1, count)
        for row, column in np.argwhere(~((distances > 0) & (distances < 1e6)))[:1]:
            raise self._refusal(distances, row, column, field, "is not a finite, positive distance")
        return distances

    def _refusal(self, distances: Floats, row: int, column: int, field: FieldName, reason: str) -> InputError:
        ratio, (left, right) = np.median(distances[row] / self.nominal), self.sequence[column : column + 2]
        unit = next((unit for unit, length in UNITS.items() if abs(ratio * length - 1) < 0.2), None)
        return InputError(
            field(row, column),
            f"{distances[row, column]:g} Å between {left} and {right} {reason}; "
            f"nominal is {self.nominal[column]:.3f} Å{unit_hint(unit)}",
        )

    def _frames(self, distances: Floats) -> Floats:
        """[rows, atoms, xyz] from [rows, blocks - 1]."""
        planes = np.zeros((len(distances), len(self)))
        np.cumsum(distances, axis=1, out=planes[:, 1:])
        frames = np.repeat(self._atoms.in_blocks[None], len(distances), axis=0)
        frames[..., 2] += planes.take(self._atoms.blocks, axis=1)
        return frames

    @cached_property
    def _atoms(self) -> _Atoms:
        return _atoms_of(self.family, self.sequence)


class _Atoms:
    """What all conformations of a sequence share. `in_blocks` is [atoms, xyz], each in its block's frame."""

    def __init__(self, family: Family, sequence: tuple[str, ...]) -> None:
        self._family, self._sequence = family, sequence
        numbers = {name: [NUMBERS[atom[0]] for atom in family.blocks[name]] for name in set(sequence)}
        frames = {name: family.coordinates(name) for name in numbers}
        counts = [len(numbers[name]) for name in sequence]
        self.numbers = frozen(np.array([number for name in sequence for number in numbers[name]]))
        self.in_blocks = np.concatenate([frames[name] for name in sequence])
        self.first_atoms = frozen(np.cumsum([0, *counts]))
        self.blocks = np.repeat(np.arange(len(sequence)), counts)

    @cached_property
    def nominal(self) -> Floats:
        return nominal_distances(self._family, self._sequence)

    @cached_property
    def bonds(self) -> Ints:
        chain = Chain(self._family, self._sequence, self.nominal)
        return Structure(chain.elements, chain.positions).bonds

    @cached_property
    def links(self) -> Ints:
        """The bonds between blocks."""
        between = np.diff(self.blocks[self.bonds]).ravel() > 0
        return np.asarray(self.bonds[between & has_valences(self.numbers)])


_atoms_of = lru_cache(32)(_Atoms)


class ChainSpec(Spec):
    """A chain as users write it."""

    family: Name | None = None
    sequence: Annotated[list[Name], Field(fail_fast=True)] | None = Field(
        None, max_length=MAX_BLOCKS, description="The blocks, from cap to cap"
    )
    monomers: int | None = Field(
        None, ge=0, le=MAX_BLOCKS, strict=True, description="The length of a regular chain"
    )
    distances: Distances | None = Field(
        None, max_length=MAX_BLOCKS, description="Between blocks, in ångström; by default nominal"
    )

    def build(self, family: Family) -> Chain:
        if self.monomers is not None and self.sequence is None:
            return Chain.build(family, self.monomers, self.distances)
        if self.sequence is not None and self.monomers is None:
            return Chain.build(family, self.sequence, self.distances)
        raise InputError("sequence", "give exactly one of sequence (block names) and monomers (a count)")


def as_chain(structure: Structure, field: str = "structure") -> Chain:
    if not isinstance(structure, Chain):
        raise InputError(
            field, f"this needs a chain of a family's blocks, and {structure.name} is plain atoms"
        )
    return structure


def nominal_distances(family: Family, sequence: Sequence[str]) -> Floats:
    joins = family.joins
    return np.array([joins[pair] for pair in pairwise(sequence)])


def check_family(family: Family) -> None:
    """Each block must be part of some sound chain. Other chains are judged when they are asked for."""
    sound: set[str] = set()
    for name in family.blocks:
        flaws = []
        for sequence in () if name in sound else _short_chains(family, name):
            if not (flaw := _flaw(family, sequence)):
                sound.update(sequence)
                break
            flaws.append(f"in the chain {' '.join(sequence)}, {flaw}")
        if flaws and name not in sound:
            raise InputError(f"blocks.{name}", flaws[0])


def _short_chains(family: Family, through: str) -> Iterator[tuple[str, ...]]:
    """The shortest few that hold a block. Those with an odd electron count come last."""
    (starts, ends), found = family.caps, list[tuple[str, ...]]()
    paths, visits = deque[tuple[str, ...]]((start,) for start in starts), dict[tuple[str, bool], int]()
    while paths:
        path = paths.popleft()
        state = path[-1], through in path
        visits[state] = visits.get(state, 0) + 1
        if visits[state] <= 4:
            found += [path] * (state[1] and len(path) > 1 and path[-1] in ends)
            paths.extend((*path, right) for left, right in family.joins if left == path[-1])
    yield from sorted(found[:8], key=lambda path: sum(map(family.electrons.__getitem__, path)) % 2)


def _flaw(family: Family, sequence: tuple[str, ...]) -> str | None:
    flaw = find_flaw(Chain(family, sequence, nominal_distances(family, sequence)))
    return flaw.message if flaw else None


@lru_cache(32)
def _sound_sequence(family: Family, names: tuple[str, ...]) -> tuple[str, ...]:
    sequence = checked_sequence(family, names)
    if flaw := _flaw(family, sequence):
        raise InputError("sequence", f"at nominal distances, {flaw}")
    return sequence


def checked_sequence(family: Family, names: Sequence[str]) -> tuple[str, ...]:
    """The names in the family's own letter case, if they make a capped, closed-shell chain."""
    spelling = {name.casefold(): name for name in family.blocks}
    for index, name in enumerate(names):
        if name.casefold() not in spelling:
            raise InputError(
                f"sequence[{index}]", f"{family.name} has no block {name!r}; it has {listed(family.blocks)}"
            )
    sequence = tuple(spelling[name.casefold()] for name in names)
    joins, (starts, ends) = family.joins, family.caps
    if len(sequence) < 2 or sequence[0] not in starts or sequence[-1] not in ends:
        raise InputError(
            "sequence",
            f"the chain is not capped; start it with {' or '.join(starts)} "
            f"and end it with {' or '.join(ends)}",
        )
    for index, (left, right) in enumerate(pairwise(sequence), start=1):
        if (left, right) not in joins:
            allowed = listed(after for before, after in joins if before == left) or "nothing"
            raise InputError(f"sequence[{index}]", f"{right} cannot follow {left}; {allowed} can")
    if (electrons := sum(family.electrons[name] for name in sequence)) % 2:
        raise InputError(
            "sequence", f"the chain has {electrons} electrons; a closed shell needs an even count"
        )
    return sequence
