"""A chain: a checked sequence of a family's blocks, and the axial distances between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from polyrdm.errors import InputError
from polyrdm.family import CLOSEST_APPROACH, MAX_BLOCKS, Family, listed
from polyrdm.types import Distances, Floats, Name, Spec


@dataclass(frozen=True, eq=False)
class Chain:
    """One conformation. `Chain.build` checks its input; the plain constructor trusts it.

    `distances` is [blocks - 1] in ångström: block k's plane lies at the sum of the first k.
    """

    family: Family
    sequence: tuple[str, ...]
    distances: Floats

    @classmethod
    def build(
        cls, family: Family, blocks: int | Sequence[str], distances: ArrayLike | None = None
    ) -> "Chain":
        """A chain from a monomer count or from block names, at nominal distances unless given."""
        sequence = checked_sequence(family, family.sequence(blocks) if isinstance(blocks, int) else blocks)
        if distances is None:
            return cls(family, sequence, nominal_distances(family, sequence))
        return cls(family, sequence, checked_distances(family, sequence, [distances], "distances")[0])

    def __repr__(self) -> str:
        return f"<Chain of {self.family.name}, {len(self)} blocks, {self.distances.sum():.3f} Å>"

    def __len__(self) -> int:
        return len(self.sequence)

    def window(self, start: int, stop: int) -> "Chain":
        """Blocks `start` to `stop - 1`, uncapped, with the first of them at z = 0."""
        return Chain(self.family, self.sequence[start:stop], self.distances[start : stop - 1])

    def at(self, distances: Floats) -> "Chain":
        """The same sequence in another conformation."""
        return Chain(self.family, self.sequence, distances)

    @property
    def nominal(self) -> Floats:
        return nominal_distances(self.family, self.sequence)

    @property
    def elements(self) -> list[str]:
        return [atom[0] for name in self.sequence for atom in self.family.blocks[name]]

    @property
    def coordinates(self) -> Floats:
        """[atoms, xyz] in ångström, block by block."""
        frames = {name: self.family.coordinates(name) for name in set(self.sequence)}
        xyz = np.concatenate([frames[name] for name in self.sequence])
        planes = np.concatenate([[0.0], np.cumsum(self.distances)])
        xyz[:, 2] += np.repeat(planes, [len(frames[name]) for name in self.sequence])
        return xyz

    def sample(self, count: int, seed: int, sigma: float = 0.05) -> Floats:
        """[count, blocks - 1] distances in ångström: independent, normal, `sigma` of nominal wide.

        A larger count with the same seed begins with the same rows.
        """
        return self.nominal * np.random.default_rng(seed).normal(1, sigma, (count, len(self) - 1))


class ChainSpec(Spec):
    """A chain as users write it."""

    family: Name | None = None
    sequence: Annotated[list[Name], Field(fail_fast=True)] | None = Field(None, max_length=MAX_BLOCKS)
    monomers: int | None = Field(None, ge=0, le=MAX_BLOCKS, strict=True)
    distances: Distances | None = Field(None, max_length=MAX_BLOCKS)

    def build(self, family: Family) -> Chain:
        if self.monomers is not None and self.sequence is None:
            return Chain.build(family, self.monomers, self.distances)
        if self.sequence is not None and self.monomers is None:
            return Chain.build(family, self.sequence, self.distances)
        raise InputError("sequence", "give exactly one of sequence (block names) and monomers (a count)")


def nominal_distances(family: Family, sequence: Sequence[str]) -> Floats:
    joins = family.joins
    return np.array([joins[pair] for pair in pairwise(sequence)])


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


def checked_distances(
    family: Family, sequence: Sequence[str], rows: Sequence[ArrayLike] | Floats, field: str = "conformations"
) -> Floats:
    """[rows, blocks - 1] in ångström, if all are finite and positive and no neighbours overlap."""

    def place(row: int) -> str:
        return field if field == "distances" else f"{field}[{row}]"

    def refuse(faulty: NDArray[np.bool_], reason: str) -> None:
        for row, column in np.argwhere(faulty):
            value, join = distances[row, column], (sequence[column], sequence[column + 1])
            raise InputError(
                f"{place(row)}[{column}]",
                f"{value:g} Å between {join[0]} and {join[1]} {reason}; "
                f"nominal is {family.joins[join]:.3f} Å",
            )

    count = len(sequence) - 1
    for row, values in enumerate(rows):
        if np.shape(values) != (count,):
            raise InputError(place(row), f"{count + 1} blocks need {count} distances, not {np.size(values)}")
    distances = np.array(rows, dtype=float).reshape(-1, count)
    refuse(~(np.isfinite(distances) & (distances > 0)), "is not a finite, positive distance")

    gaps = np.empty_like(distances)
    columns: dict[tuple[str, str], list[int]] = {}
    for column, join in enumerate(pairwise(sequence)):
        columns.setdefault(join, []).append(column)
    for join, where in columns.items():
        gaps[:, where] = family.closest_approach(*join, distances[:, where].ravel()).reshape(-1, len(where))
    refuse(gaps < CLOSEST_APPROACH, "makes their atoms overlap")
    return distances
