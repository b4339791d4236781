"""Products of tiled matrices, a strip at a time, without what is negligible."""

import os
from collections.abc import Sequence
from concurrent.futures import Executor
from threading import local

import numpy as np

from polyrdm.sparse.lanes import aligned
from polyrdm.sparse.tile_kernels import ACROSS, SIDE, Factor, Strip, copy_row, measure, multiply
from polyrdm.sparse.tiles import Tiles
from polyrdm.threads import in_order

_OF_A_TERM = 0.05
"""A term is left out if its factors' norms multiply to this much of a negligible tile's."""
_ROWS_TOGETHER, _TILES_TO_A_THREAD = 4, 24
_rooms = local()


def measured(matrix: Tiles) -> Factor:
    return Factor(*matrix, strip_of(matrix.values).norms)


def strip_of(values: np.ndarray, columns: np.ndarray | None = None) -> Strip:
    """From [tiles, column, row], in the first columns unless others are given."""
    measure(norms := np.empty((len(values), ACROSS, ACROSS), np.float32), values)
    return Strip(np.arange(len(values)) if columns is None else columns, values, norms)


class Builder:
    """Takes a matrix strip by strip. Those of a `symmetric` one begin at the diagonal."""

    def __init__(self, like: Factor, symmetric: bool) -> None:
        room = _empty(3 * len(like.values))  # Memory costs nothing until it is written to.
        room.values[0] = room.norms[0] = 0
        self.matrix = Factor(room.values, np.zeros_like(like.slots), room.norms)
        self._symmetric, self._count = symmetric, 1

    def add(self, row: int, strip: Strip) -> None:
        start, stop = self._count, self._count + len(strip.columns)
        if stop > len(self.matrix.values):
            room = _empty(2 * stop)
            room.values[:start], room.norms[:start] = self.matrix.values[:start], self.matrix.norms[:start]
            self.matrix = Factor(room.values, self.matrix.slots, room.norms)
        values, slots, norms = self.matrix
        values[start:stop], norms[start:stop], self._count = strip.values, strip.norms, stop
        slots[row, strip.columns] = -np.arange(start, stop)
        if self._symmetric:
            slots[strip.columns, row] = np.arange(start, stop)
            values[slots[row, row]] = (values[slots[row, row]] + values[slots[row, row]].T) / 2

    def finished(self) -> Factor:
        values, slots, norms = self.matrix
        return Factor(values[: self._count], slots, norms[: self._count])


def product(
    factors: Sequence[Factor],
    negligible: float,
    pool: Executor,
    symmetric: bool = False,
    scale: float = 1,
    plus: Factor | None = None,
    share: float = 1,
) -> Factor:
    """`scale` times the product, and a `share` of `plus`, without the tiles whose norm is `negligible`.

    If the answer is known to be `symmetric`, half of it is computed and stored. What lies between the
    factors is held only a strip at a time.
    """
    count, builder = (
        len(factors[0].slots),
        Builder(max(factors, key=lambda each: len(each.values)), symmetric),
    )
    limits = _OF_A_TERM * negligible, negligible

    def strip(row: int) -> Strip:
        left, first = row_of(factors[0], row, scale), row * symmetric
        for middle in factors[1:-1]:
            left = _times(left, middle, _NOTHING, range(count), *limits)
        added = row_of(plus, row, share, first, room="plus") if plus and share else _NOTHING
        return _times(left, factors[-1], added, range(first, count), *limits)

    def some(start: int) -> list[tuple[int, Strip]]:
        return [(row, strip(row)) for row in range(start, min(start + _ROWS_TOGETHER, count))]

    for strips in in_order(pool, some, range(0, count, _ROWS_TOGETHER)):
        for row, found in strips:
            builder.add(row, found)
    return builder.finished()


def row_of(matrix: Factor, row: int, scale: float = 1, first: int = 0, room: str = "left") -> Strip:
    """It lasts until this thread takes another in the same `room`."""
    out = _room(room, len(matrix.slots))
    count = copy_row(out, matrix, row, first, float(scale))
    return Strip(*(part[:count] for part in out))


def times(
    left: Strip, right: Factor, stop: int, negligible: float, pool: Executor, least: float | None = None
) -> Strip:
    """The product's columns before `stop`, in any order."""
    least = _OF_A_TERM * negligible if least is None else least
    parts = min(len(left.columns) // _TILES_TO_A_THREAD + 1, os.process_cpu_count() or 1)

    def part(first: int) -> Strip:
        return _times(left, right, _NOTHING, range(first, stop, parts), least, negligible)

    return (
        part(0)
        if parts == 1
        else Strip(*map(np.concatenate, zip(*pool.map(part, range(parts)), strict=True)))
    )


def applied(vectors: np.ndarray, matrix: Factor, least: float, pool: Executor) -> np.ndarray:
    """The transpose of a matrix times `vectors` [rows, SIDE], without its squares whose norm is `least`."""
    count, tiles = len(matrix.slots), vectors.reshape(-1, SIDE, SIDE)
    norms, found = np.full((count, ACROSS, ACROSS), ACROSS**-0.5, np.float32), np.zeros_like(tiles)
    strip = times(Strip(np.arange(count), tiles, norms), matrix, count, 0, pool, least)
    found[strip.columns] = strip.values
    return found.reshape(vectors.shape)


def _times(left: Strip, right: Factor, plus: Strip, columns: range, least: float, negligible: float) -> Strip:
    out, span = _room("out", len(right.slots)), (columns.start, columns.stop, columns.step)
    count = multiply(out, left, right, plus, span, float(least), float(negligible))
    return Strip(*(part[:count].copy() for part in out))


def _empty(count: int) -> Strip:
    return Strip(
        np.empty(count, int), aligned(count, SIDE, SIDE), np.empty((count, ACROSS, ACROSS), np.float32)
    )


def _room(name: str, count: int) -> Strip:
    """This thread's own, which spares the system new pages for each strip."""
    rooms: dict[tuple[str, int], Strip] = vars(_rooms).setdefault("rooms", {})
    return rooms.get((name, count)) or rooms.setdefault((name, count), _empty(count))


_NOTHING = _empty(0)
