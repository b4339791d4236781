"""The frames of an XYZ or extended XYZ file, with the line of any fault."""

import re
from collections.abc import Iterator
from itertools import islice
from math import isfinite
from typing import NamedTuple

import numpy as np

from polyrdm.errors import InputError
from polyrdm.structure.elements import ELEMENTS
from polyrdm.types import Floats

_BY_NUMBER = {str(number): symbol for number, symbol in enumerate(ELEMENTS, start=1)}


class Atom(NamedTuple):
    number: int
    line: int
    element: str
    position: tuple[float, ...]


def xyz_frames(text: str) -> Iterator[tuple[list[Atom], Floats | None]]:
    """Each frame's atoms, and its periodic cell's edges [3, xyz], zero along any that is not periodic."""
    lines = enumerate(text.splitlines(), start=1)
    filled = ((line, words.split()) for line, words in lines if words.strip())
    for start, (count, *rest) in filled:
        if rest or not (count.isdecimal() and len(count) < 10 and int(count)):
            raise InputError(f"line {start}", "a frame should begin here, with the number of its atoms alone")
        columns, cell = _extended(*next(lines, (start, "")))
        atoms = [
            _atom(number, *row, *columns) for number, row in enumerate(islice(filled, int(count)), start=1)
        ]
        if len(atoms) < int(count):
            raise InputError(
                f"line {start}",
                f"it announces {count} atoms, but {len(atoms)} follow the comment line; correct the count",
            )
        yield atoms, cell


def _extended(line: int, comment: str) -> tuple[tuple[int, int], Floats | None]:
    """The columns of the element and of x, and the cell."""
    if not re.search(r"\b(properties|lattice)\s*=", comment, re.IGNORECASE):
        return (0, 1), None
    from ase.io.extxyz import key_val_str_to_dict

    try:
        fields = {name.lower(): value for name, value in key_val_str_to_dict(comment).items()}
        words = fields.get("properties", "species:S:1:pos:R:3").lower().split(":")
        starts = dict(zip(words[::3], np.cumsum([0, *map(int, words[2::3])]).tolist(), strict=False))
        columns = (
            starts["species" if "species" in starts else "z"],
            starts["pos" if "pos" in starts else "positions"],
        )
        cell = (
            np.reshape(fields["lattice"], (3, 3), order="F").T.astype(float) if "lattice" in fields else None
        )
        return columns, None if cell is None else cell * np.reshape(fields.get("pbc", True), (-1, 1))
    except ValueError, KeyError, AttributeError, TypeError:
        raise InputError(
            f"line {line}", 'give Properties=species:S:1:pos:R:3, and any Lattice="..." as 9 numbers'
        ) from None


def _atom(number: int, line: int, words: list[str], name: int, first: int) -> Atom:
    label = "".join(words[name : name + 1])
    element = _BY_NUMBER.get(label, label.rstrip("0123456789").capitalize())
    try:
        position = tuple(map(float, words[first : first + 3]))
    except ValueError:
        position = ()
    if element not in ELEMENTS or len(position) < 3 or not all(map(isfinite, position)):
        raise InputError(
            f"line {line}", "give an element, then x, y and z with decimal points: C 0.42 0 1.28"
        )
    return Atom(number, line, element, position)
