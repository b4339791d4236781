"""The arithmetic of products of tiles, in single precision.

A strip is a row of tiles, each transposed, so that one vector holds a column of it. It is multiplied by
squares of `SQUARE` numbers a side, and those too small to matter are passed over, which BLAS could not do.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np

from polyrdm.sparse.compiled import compiled, inner
from polyrdm.sparse.lanes import LANES, Rows, prefetch, rows, rows_of
from polyrdm.types import Ints

SIDE, SQUARE = LANES, 16
ACROSS = SIDE // SQUARE


class Strip(NamedTuple):
    """Its tiles' `columns`, `values` [tiles, column, row], and squares' `norms` [tiles, ACROSS, ACROSS]."""

    columns: Ints
    values: np.ndarray
    norms: np.ndarray


class Factor(NamedTuple):
    """The `values` and `slots` of `Tiles`, with their squares' `norms` [slots, ACROSS, ACROSS]."""

    values: np.ndarray
    slots: np.ndarray
    norms: np.ndarray

    @property
    def transposed(self) -> Factor:
        return self._replace(slots=np.negative(self.slots.T, order="C"))


@compiled
def copy_row(out: Strip, matrix: Factor, row: int, first: int, scale: float) -> int:
    """`scale` times a row from the column `first` on. Says how many tiles that is."""
    count, values, given = 0, rows_of(out.values), rows_of(matrix.values)
    for column in range(first, matrix.slots.shape[1]):
        slot = matrix.slots[row, column]
        if not slot:
            continue
        for j in range(SIDE):
            if slot > 0:
                for i in range(SIDE):
                    values[count * SIDE + j, i] = given[slot * SIDE + i, j]
        for j in range(SIDE):
            values[count * SIDE + j] = scale * (
                values[count * SIDE + j] if slot > 0 else given[j - slot * SIDE]
            )
        for j in range(ACROSS):
            for i in range(ACROSS):
                out.norms[count, j, i] = abs(scale) * (
                    matrix.norms[slot, i, j] if slot > 0 else matrix.norms[-slot, j, i]
                )
        out.columns[count], count = column, count + 1
    return count


@compiled
def multiply(
    out: Strip,
    left: Strip,
    right: Factor,
    plus: Strip,
    span: tuple[int, int, int],
    least: float,
    negligible: float,
) -> int:
    """Fill `out` with `left` `right` + `plus` in a `span` of columns, and say how many tiles that is.

    A term is left out if its factors' norms multiply to `least`, and a tile if its norm is `negligible`.
    """
    count, added, values = 0, 0, rows_of(out.values)
    sizes, terms = (
        rows(len(left.columns) * ACROSS // LANES + 1, np.float32),
        rows(len(left.columns) + 1, np.float64),
    )
    enough, norms = rows(len(left.columns) // LANES + 1, np.float32), rows_of(right.norms)
    for tile in range(len(left.columns)):
        largest = 1e-30
        for k in range(ACROSS):
            total = 0.0
            for i in range(ACROSS):
                total += left.norms[tile, k, i] ** 2
            sizes[0, tile * ACROSS + k], largest = sqrt(total), max(largest, sqrt(total))
        enough[0, tile] = least / largest
    for column in range(span[0], span[1], span[2]):
        found = 0
        for tile in range(len(left.columns)):
            slot, large = right.slots[left.columns[tile], column], 0
            if not slot:
                continue
            for square in range(ACROSS**2):
                large += norms[0, abs(slot) * ACROSS**2 + square] > enough[0, tile]
            for k in range(ACROSS if large else 0):
                for j in range(ACROSS):
                    norm = right.norms[slot, k, j] if slot > 0 else right.norms[-slot, j, k]
                    terms[0, 4 * found], terms[0, 4 * found + 1] = tile * SIDE + k * SQUARE, j * SQUARE
                    terms[0, 4 * found + 2] = slot * SIDE + (k if slot > 0 else -j) * SQUARE
                    terms[0, 4 * found + 3] = (j if slot > 0 else k) * SQUARE
                    found += norm * sizes[0, tile * ACROSS + k] > least
        begun = added < len(plus.columns) and plus.columns[added] == column
        if not found and not begun:
            continue
        for j in range(SIDE):
            if begun:
                values[count * SIDE + j] = rows_of(plus.values)[added * SIDE + j]
            else:
                values[count * SIDE + j] = 0
        _add_terms(values, count * SIDE, rows_of(left.values), rows_of(right.values), terms, found)
        out.columns[count], added = column, added + begun
        count += _measure(out.norms, values, count) > negligible
    return count


@inner
def _add_terms(out: Rows, start: int, left: Rows, right: Rows, terms: Rows, count: int) -> None:
    """A term is four numbers: its vectors of `left` and of `out`, and its square's row and lane in `right`.

    The row is negative if the square lies there transposed.
    """
    for term in range(count):
        first, target, row, lane = (
            int(terms[0, 4 * term]),
            start + int(terms[0, 4 * term + 1]),
            int(terms[0, 4 * term + 2]),
            int(terms[0, 4 * term + 3]),
        )
        ahead = 4 * min(term + 2, count - 1)
        next_first = int(terms[0, ahead])
        next_row, next_lane = abs(int(terms[0, ahead + 2])), int(terms[0, ahead + 3])
        down, along = (SIDE, 1) if row > 0 else (1, SIDE)
        for j in range(0, SQUARE, 4):
            for line in range(4):
                prefetch(right, next_row + j + line, next_lane)
            a, b, c, d = out[target + j], out[target + j + 1], out[target + j + 2], out[target + j + 3]
            at = abs(row) * SIDE + lane + j * along
            for k in range(SQUARE):
                prefetch(left, next_first + k, 4 * j)
                vector, here = left[first + k], at + k * down
                a += vector * right[0, here]
                b += vector * right[0, here + along]
                c += vector * right[0, here + 2 * along]
                d += vector * right[0, here + 3 * along]
            out[target + j], out[target + j + 1], out[target + j + 2], out[target + j + 3] = a, b, c, d


@compiled
def measure(norms: np.ndarray, values: np.ndarray) -> None:
    """Fill `norms` [tiles, ACROSS, ACROSS] from `values` [tiles, SIDE, SIDE]."""
    for tile in range(len(values)):
        _measure(norms, rows_of(values), tile)


@inner
def _measure(norms: np.ndarray, values: Rows, tile: int) -> float:
    """Returns the whole tile's norm."""
    sums, whole = rows(1, np.float32), 0.0
    for j in range(ACROSS):
        sums[0] = 0
        for row in range(tile * SIDE + j * SQUARE, tile * SIDE + (j + 1) * SQUARE):
            sums[0] += values[row] * values[row]
        for i in range(ACROSS):
            total = 0.0
            for lane in range(i * SQUARE, (i + 1) * SQUARE):
                total += sums[0, lane]
            norms[tile, j, i], whole = sqrt(total), whole + total
    return sqrt(whole)
