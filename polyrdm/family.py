"""A polymer family: rigid building blocks, and the pairs of them that may be neighbours."""

import json
from functools import cache, cached_property, lru_cache
from importlib.resources import files
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from polyrdm.errors import InputError, listed
from polyrdm.files import read_text, without_repeats
from polyrdm.structure.elements import NUMBERS, known_element
from polyrdm.types import Distance, Floats, Name, Spec

MAX_BLOCKS = 100_000

Coordinate = Annotated[float, Field(ge=-100, le=100, allow_inf_nan=False)]
Atom = tuple[Annotated[str, AfterValidator(known_element)], Coordinate, Coordinate, Coordinate]
Block = Annotated[tuple[Atom, ...], Field(min_length=1, max_length=200, fail_fast=True)]


class Family(Spec):
    """Atoms are `[element, x, y, z]` in ångström, with z measured from the block's own plane."""

    name: Name
    start: Name
    repeat: tuple[Name, ...] = Field(min_length=1, max_length=200, fail_fast=True)
    end: Name
    monomers_per_repeat: int = Field(1, ge=1, le=200)
    monomers_in_caps: int = Field(0, ge=0, le=200)
    blocks: dict[Name, Block] = Field(max_length=100, fail_fast=True)
    nominal_distances: tuple[tuple[Name, Name, Distance], ...] = Field(max_length=2000, fail_fast=True)

    def __hash__(self) -> int:
        return hash(self.name)

    @cached_property
    def joins(self) -> dict[tuple[str, str], float]:
        """The nominal axial distance of each ordered pair of blocks that may be neighbours."""
        return {(left, right): distance for left, right, distance in self.nominal_distances}

    @cached_property
    def caps(self) -> tuple[list[str], list[str]]:
        """What may start a chain, and end one: the blocks named, and any that nothing precedes or follows."""
        lefts, rights = map(set, zip(*self.joins, strict=True))
        return sorted({self.start} | lefts - rights), sorted({self.end} | rights - lefts)

    @cached_property
    def electrons(self) -> dict[str, int]:
        """The electrons of each neutral block, core electrons included."""
        return {name: sum(NUMBERS[atom[0]] for atom in atoms) for name, atoms in self.blocks.items()}

    @cached_property
    def species(self) -> frozenset[str]:
        return frozenset(atom[0] for atoms in self.blocks.values() for atom in atoms)

    def elements(self, block: str) -> list[str]:
        return [atom[0] for atom in self.blocks[block]]

    def coordinates(self, block: str) -> Floats:
        """[atoms, xyz] in ångström, in the block's own frame."""
        return np.array([atom[1:] for atom in self.blocks[block]])

    def sequence(self, monomers: int) -> tuple[str, ...]:
        """The blocks of the regular chain of so many monomers, from cap to cap."""
        repeats, left_over = divmod(monomers - self.monomers_in_caps, self.monomers_per_repeat)
        fewest = 0 if (self.start, self.end) in self.joins else 1
        if left_over or repeats < fewest:
            counts = [self.monomers_in_caps + (fewest + n) * self.monomers_per_repeat for n in range(3)]
            raise InputError(
                "monomers", f"{self.name} has no chain of {monomers}; it makes {listed(counts)} and so on"
            )
        if 2 + repeats * len(self.repeat) > MAX_BLOCKS:
            raise InputError("monomers", f"{monomers} monomers exceed the limit of {MAX_BLOCKS} blocks")
        return (self.start, *self.repeat * repeats, self.end)

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        used = {
            "start": [self.start],
            "repeat": self.repeat,
            "end": [self.end],
            "nominal_distances": [name for pair in self.joins for name in pair],
        }
        for field, names in used.items():
            if unknown := set(names) - set(self.blocks):
                raise InputError(field, f"{min(unknown)} is not a block; blocks has {listed(self.blocks)}")
        if len({name.casefold() for name in self.blocks}) < len(self.blocks):
            raise InputError("blocks", "two names differ only in letter case; rename one")
        if len(self.joins) < len(self.nominal_distances):
            raise InputError("nominal_distances", "a pair is listed twice; give each ordered pair once")
        for left, right in pairwise((self.start, *self.repeat * 2, self.end)):
            if (left, right) not in self.joins:
                raise InputError("nominal_distances", f"the regular chain needs [{left}, {right}, distance]")
        return self


family_from_json = lru_cache(Family.model_validate_json)
"""Kept, because checking a family takes longer than a small request does."""


def read_family(path: Path | str) -> Family:
    """The family in a JSON file."""
    text = read_text(path)
    try:
        return Family.checked(json.loads(text, object_pairs_hook=without_repeats))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(str(path), f"it is not JSON: {error}") from None
    except InputError as error:
        raise InputError(str(path), str(error)) from None


@cache
def builtin_families() -> dict[str, Family]:
    paths = sorted(files("polyrdm").joinpath("families").iterdir(), key=str)
    return {family.name: family for family in (Family.model_validate_json(p.read_bytes()) for p in paths)}
