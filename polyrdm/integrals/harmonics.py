"""Real solid harmonics in PySCF's order, and tensors about an axis.

About an axis, a function of order m goes as cos mφ or sin mφ. Features and tensors of equal order pair up
into what turns with the molecule, whichever way the frame lies around the axis.
"""

from collections.abc import Sequence
from functools import cache
from itertools import combinations_with_replacement
from math import prod

import numpy as np
from pyscf import gto

from polyrdm.sparse.compiled import compiled
from polyrdm.types import Floats, Ints

Momenta = tuple[int, ...]
"""The angular momentum of each of an atom's shells, rising."""


@cache
def powers(momentum: int) -> Ints:
    """[cartesian functions, xyz]: the exponents, in PySCF's order."""
    factors = combinations_with_replacement(range(3), momentum)
    return np.array([[axes.count(axis) for axis in range(3)] for axes in factors])


def solid(points: Floats, momentum: int) -> Floats:
    """[2l + 1, ...] at `points` [xyz, ...]. On the unit sphere their squares sum to 1."""
    monomials = np.ones((1, *points.shape[1:]))
    for degree in range(1, momentum + 1):
        # In PySCF's order, x times all of the degree below comes first, then y times those with no x.
        monomials = np.concatenate(
            [axis * monomials[-count:] for axis, count in zip(points, (0, degree, 1), strict=True)]
        )
    return np.asarray(_from_cartesians(momentum) @ monomials.reshape(len(monomials), -1)).reshape(
        -1, *points.shape[1:]
    )


@cache
def _from_cartesians(momentum: int) -> Floats:
    return np.asarray(gto.cart2sph(momentum).T * np.sqrt(4 * np.pi / (2 * momentum + 1)))


def rotations(axes: Floats, highest: int) -> list[Floats]:
    """By l, [2l + 1, 2l + 1, axes]: from harmonics about each unit vector of `axes` [xyz, axes] to fixed
    ones."""
    x, y, z = axes
    sign = np.copysign(1, z)
    shear = -1 / (sign + z)
    frames = np.array(
        [
            [1 + sign * x * x * shear, sign * x * y * shear, -sign * x],
            [x * y * shear, sign + y * y * shear, -y],
            axes,
        ]
    )
    found = []
    for momentum in range(highest + 1):
        points, inverse = _probes(momentum)
        found.append(inverse @ solid(points.T @ frames, momentum))
    return [np.ascontiguousarray(matrix.swapaxes(0, 1)) for matrix in found]


def turned(
    values: np.ndarray, axis: int, momenta: Momenta, matrices: Sequence[np.ndarray], back: bool = False
) -> np.ndarray:
    """`values` [..., axes], with functions along `axis`, from about each axis to the fixed frame or back."""
    given = np.ascontiguousarray(values).reshape(
        prod(values.shape[:axis]), values.shape[axis], -1, values.shape[-1]
    )
    out, start = given.copy(), momenta.count(0)
    for momentum in sorted(set(momenta) - {0}):
        stop = start + (2 * momentum + 1) * momenta.count(momentum)
        _turn(out, given, np.ascontiguousarray(matrices[momentum], values.dtype), start, stop, back)
        start = stop
    return out.reshape(values.shape)


@compiled
def _turn(
    out: np.ndarray, values: np.ndarray, matrices: np.ndarray, start: int, stop: int, back: bool
) -> None:
    size = len(matrices)
    for before in range(out.shape[0]):
        for row in range(start, stop):
            i = (row - start) % size
            for after in range(out.shape[2]):
                for j in range(size):
                    m, n, kept = (j, i, j > 0) if back else (i, j, j > 0)
                    for axis in range(out.shape[3]):
                        term = matrices[m, n, axis] * values[before, row - i + j, after, axis]
                        out[before, row, after, axis] = term + out[before, row, after, axis] if kept else term


def by_order(momenta: Momenta) -> list[tuple[int, np.ndarray]]:
    """For each shell and order m up to its l, m and the vector [functions] that picks out cos mφ + i sin
    mφ."""
    starts, found = np.cumsum([0, *(2 * momentum + 1 for momentum in momenta)]), []
    for start, momentum in zip(starts, momenta, strict=False):
        for order in range(momentum + 1):
            vector = np.zeros(starts[-1], complex)
            vector[start + place(momentum, -order)] = 1j
            vector[start + place(momentum, order)] = 1
            found.append((order, vector))
    return found


def place(momentum: int, order: int) -> int:
    """Of the function with cos mφ, or with sin mφ if `order` is negative, in its shell."""
    return (2, 0, 1)[order] if momentum == 1 else momentum + order


def matrices_by_order(rows: Momenta, columns: Momenta, symmetric: bool) -> list[tuple[int, np.ndarray]]:
    """A basis of the matrices [rows, columns], each with its order. If `symmetric`, without transposes."""
    found = []
    for i, (first, left) in enumerate(by_order(rows)):
        for second, right in by_order(columns)[i * symmetric :]:
            found.append((first + second, np.outer(left, right)))
            if first and second:
                difference = np.outer(left, right.conj())
                found.append((abs(first - second), difference if first >= second else difference.conj()))
    return found


@cache
def _probes(momentum: int) -> tuple[Floats, Floats]:
    """Points [xyz, 2l + 1] whose values fix a harmonic well, and the matrix that reads it off them."""
    trials = np.random.default_rng(0).normal(size=(3, 200, 2 * momentum + 1))
    trials /= np.linalg.norm(trials, axis=0)
    values = solid(trials, momentum).transpose(1, 2, 0)
    best = np.linalg.cond(values).argmin()
    return trials[:, best], np.linalg.inv(values[best])
