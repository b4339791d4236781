"""Compiled kernels for the Coulomb potential of the sources between Gaussians, by McMurchie and Davidson's
way.

A product of two Gaussians is a sum of derivatives of one Gaussian, so it needs only that many derivatives of
the potential at one point. Derivatives are numbered by rising degree, and within one as PySCF's cartesians.
Each innermost loop runs over `LANES` products, which the compiler turns into vector instructions.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import hyp1f1

from polyrdm.flexible.harmonics import powers
from polyrdm.sparse.compiled import compiled
from polyrdm.types import Floats, Ints

LANES = 64
EXPANSION = 7
"""The degree of the Taylor series of distant atoms' potential."""
HIGHEST = 12
"""The degree for two g orbitals and a source of l = 4."""
POWERS = np.concatenate([powers(degree) for degree in range(HIGHEST + 1)])
STARTS = np.searchsorted(POWERS.sum(axis=1), np.arange(HIGHEST + 2))

PLACES = np.zeros((2 * HIGHEST + 1,) * 3, np.int64)
PLACES[tuple(POWERS.T)] = np.arange(len(POWERS))
_AXES = POWERS.argmax(axis=1)
_LOWER, _LOWEST = (
    PLACES[tuple((POWERS - steps * np.eye(3, dtype=int)[_AXES]).clip(0).T)] for steps in (1, 2)
)
_SUMS = PLACES[tuple(np.moveaxis(POWERS[: STARTS[9], None] + POWERS[: STARTS[5]], -1, 0))]
_POINTLIKE, _STEPS = 18.0, 16
"""Beyond this argument of Boys' function, a Gaussian is a point to 2e-9. It is tabulated so often a unit."""
_ORDERS = np.arange(HIGHEST + 6)
_BOYS = hyp1f1(_ORDERS + 0.5, _ORDERS + 1.5, -np.arange(_POINTLIKE * _STEPS + 2)[:, None] / _STEPS) / (
    2 * _ORDERS + 1
)
_DECAYS = np.exp(-np.arange(_POINTLIKE * _STEPS + 2) / _STEPS)


class Sources(NamedTuple):
    """`centres` is [atoms, xyz] in bohr, and `exponents` rise; the last is the nuclei's.

    `strengths` [atoms, exponents, derivatives] multiply derivatives of a Gaussian of unit charge, and
    `degrees` [atoms, exponents] is the highest in use, or -1. `tails` and `tail_degrees` sum those from each
    exponent on.
    """

    centres: Floats
    exponents: Floats
    strengths: Floats
    degrees: Ints
    tails: Floats
    tail_degrees: Ints


@compiled
def potentials(products: Floats, degree: int, sources: Sources, atoms: Ints) -> Floats:
    """[derivatives, LANES] of the potential of some atoms, averaged over `products` [xyz and exponent,
    LANES]."""
    out, steps, squares = np.zeros((STARTS[degree + 1], LANES)), np.empty((3, LANES)), np.empty(LANES)
    table, radial = np.empty((STARTS[degree + 5], LANES)), np.empty((degree + 5, LANES))
    spherical, widest = np.empty((degree + 1, LANES)), products[3].min()
    for atom in atoms:
        _measure(products, sources.centres[atom], steps, squares)
        nearest, any_spherical = squares.min(), False
        for k, exponent in enumerate(sources.exponents):
            if nearest * widest * exponent > _POINTLIKE * (widest + exponent):
                top = sources.tail_degrees[atom, k]
                _of_point(squares, degree + top, radial)
                _add(out, degree, sources.tails[atom, k], top, steps, radial, table)
                break
            top = sources.degrees[atom, k]
            if top >= 0:
                _of_gaussian(squares, products[3], exponent, degree + top, radial)
            if top > 0:
                _add(out, degree, sources.strengths[atom, k], top, steps, radial, table)
            elif top == 0:
                charge = sources.strengths[atom, k, 0]
                for order in range(degree + 1):
                    for lane in range(LANES):
                        spherical[order, lane] = charge * radial[order, lane] + (
                            spherical[order, lane] if any_spherical else 0
                        )
                any_spherical = True
        if any_spherical:
            _add(out, degree, np.ones(1), 0, steps, spherical, table)
    return out


@compiled
def _of_point(squares: Floats, top: int, radial: Floats) -> None:
    """(d/dr / r)^n of 1 / r, for n up to `top`."""
    for lane in range(LANES):
        radial[0, lane] = 1 / np.sqrt(squares[lane])
    for order in range(top):
        for lane in range(LANES):
            radial[order + 1, lane] = -(2 * order + 1) * radial[order, lane] * radial[0, lane] ** 2


@compiled
def _of_gaussian(squares: Floats, exponents: Floats, exponent: float, top: int, radial: Floats) -> None:
    """The same for a Gaussian's potential, from Boys' function of the top order by the downward recursion."""
    work = np.empty((3, LANES))
    for lane in range(LANES):
        work[0, lane] = exponents[lane] * exponent / (exponents[lane] + exponent)
        work[1, lane] = work[0, lane] * squares[lane]
    for lane in range(LANES):
        argument = work[1, lane]
        if argument < _POINTLIKE:
            row = int(argument * _STEPS + 0.5)
            offset, value, decay = row / _STEPS - argument, 0.0, 0.0
            for power in range(4, -1, -1):
                value = _BOYS[row, top + power] + value * offset * (1 / (power + 1))
                decay = _DECAYS[row] + decay * offset * (1 / (power + 1))
            radial[top, lane], work[2, lane] = value, decay
        else:
            value = 0.886226925452758 / np.sqrt(argument)
            for order in range(top):
                value *= (order + 0.5) / argument
            radial[top, lane], work[2, lane] = value, 0.0
    for order in range(top - 1, -1, -1):
        for lane in range(LANES):
            radial[order, lane] = (2 * work[1, lane] * radial[order + 1, lane] + work[2, lane]) / (
                2 * order + 1
            )
    for lane in range(LANES):
        work[1, lane] = 1.1283791670955126 * np.sqrt(work[0, lane])
    for order in range(top + 1):
        for lane in range(LANES):
            radial[order, lane] *= work[1, lane]
            work[1, lane] *= -2 * work[0, lane]


@compiled
def _add(
    out: Floats, degree: int, strengths: Floats, top: int, steps: Floats, radial: Floats, table: Floats
) -> None:
    """Add one source's derivatives.

    Each pass raises `table`, in place, from one radial order to the next lower.
    """
    for order in range(degree + top, -1, -1):
        for row in range(STARTS[degree + top - order + 1] - 1, 0, -1):
            axis, lower, lowest = _AXES[row], _LOWER[row], _LOWEST[row]
            factor = POWERS[row, axis] - 1.0
            for lane in range(LANES):
                table[row, lane] = steps[axis, lane] * table[lower, lane] + factor * table[lowest, lane]
        for lane in range(LANES):
            table[0, lane] = radial[order, lane]
    for source in range(STARTS[top + 1]):
        strength = strengths[source]
        for row in range(STARTS[degree + 1]):
            both = _SUMS[row, source]
            for lane in range(LANES):
                out[row, lane] += strength * table[both, lane]


@compiled
def far_expansions(centres: Floats, beyond: Floats, sources: Sources) -> Floats:
    """[derivatives, LANES] up to `EXPANSION`, at `centres` [xyz, LANES], of the atoms `beyond` [LANES]
    bohr."""
    out, steps, squares = np.zeros((STARTS[EXPANSION + 1], LANES)), np.empty((3, LANES)), np.empty(LANES)
    table, radial = np.empty((STARTS[HIGHEST + 1], LANES)), np.empty((HIGHEST + 1, LANES))
    for atom in range(len(sources.centres)):
        _measure(centres, sources.centres[atom], steps, squares)
        for lane in range(LANES):
            squares[lane] = squares[lane] if squares[lane] > beyond[lane] ** 2 else 1e60
        top = sources.tail_degrees[atom, 0]
        _of_point(squares, EXPANSION + top, radial)
        _add(out, EXPANSION, sources.tails[atom, 0], top, steps, radial, table)
    return out


@compiled
def add_expansion(out: Floats, degree: int, products: Floats, centre: Floats, expansion: Floats) -> None:
    """Add to `potentials` the Taylor series about `centre`, whose derivatives are `expansion`."""
    monomials = np.ones((STARTS[EXPANSION + 1], LANES))
    for row in range(1, len(monomials)):
        axis, lower = _AXES[row], _LOWER[row]
        for lane in range(LANES):
            monomials[row, lane] = (
                monomials[lower, lane] * (products[axis, lane] - centre[axis]) / POWERS[row, axis]
            )
    for row in range(STARTS[min(degree, 4) + 1]):
        for term in range(STARTS[EXPANSION - POWERS[row].sum() + 1]):
            value = expansion[_SUMS[term, row]]
            for lane in range(LANES):
                out[row, lane] += value * monomials[term, lane]


@compiled
def _measure(points: Floats, centre: Floats, steps: Floats, squares: Floats) -> None:
    squares[:] = 1e-30
    for axis in range(3):
        for lane in range(LANES):
            steps[axis, lane] = points[axis, lane] - centre[axis]
            squares[lane] += steps[axis, lane] ** 2
