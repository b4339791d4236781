"""Kernels for the Coulomb potential of the sources between Gaussians, by McMurchie and Davidson's way.

A product of two Gaussians is a sum of derivatives of one Gaussian, so it needs only that many derivatives of
the potential at one point. Derivatives are numbered by rising degree, and within one as PySCF's cartesians.
Each lane of a vector holds another product. Single precision would leave jumps of 1e-4 in D.
"""

from math import log, pi, sqrt
from typing import Any, NamedTuple

import numpy as np

from polyrdm.integrals.harmonics import powers
from polyrdm.sparse.compiled import compiled, inner
from polyrdm.sparse.lanes import Lanes, Rows, halvings, least, lesser, most, root, rows, rows_of
from polyrdm.types import Floats, Ints

EXPANSION = 7
"""The degree of the Taylor series of distant atoms' potential."""
HIGHEST = 12
"""The degree for two g orbitals and a source of l = 4."""
POWERS = np.concatenate([powers(degree) for degree in range(HIGHEST + 1)])
STARTS = np.searchsorted(POWERS.sum(axis=1), np.arange(HIGHEST + 2))

PLACES = np.zeros((HIGHEST + 1,) * 3, np.int16)
PLACES[tuple(POWERS.T)] = np.arange(len(POWERS))
_AXES = POWERS.argmax(axis=1)
_LOWER, _LOWEST = (
    PLACES[tuple((POWERS - steps * np.eye(3, dtype=int)[_AXES]).clip(0).T)] for steps in (1, 2)
)
_FACTORS = POWERS.max(axis=1) - 1.0
_SUMS = PLACES[tuple(np.moveaxis(POWERS[: STARTS[9], None] + POWERS[: STARTS[5]], -1, 0))]
_ERROR = 1e-10
"""Hartree: what one source may be off by, in one product."""
_FAR_ERROR, _GROUP_RADIUS = 1e-8, 7.0
"""The same of a distant atom, and the bohr within which most of a group's products lie."""
_POINTLIKE = 18.0
"""Beyond this argument of Boys' function, a Gaussian is a point."""
_ZERO: Any = np.int64(0)
"""Numba would compile a kernel once more for a plain 0."""
_UNIT = 32 * log(2)
_SERIES = np.cumprod(2 * _UNIT / (2 * np.arange(HIGHEST + 1)[:, None] + 2 * np.arange(56) + 1), axis=1) / (
    2 * _UNIT
)
"""[n, powers]: Boys' function times exp(x), as a series in x / `_UNIT`. No terms cancel."""


class Sources(NamedTuple):
    """`centres` is [atoms, xyz] in bohr, and `exponents` rise; the last is the nuclei's.

    `strengths` [atoms, exponents, derivatives] multiply derivatives of a Gaussian of unit charge, and
    `degrees` [atoms, exponents] is the highest in use, or -1. `tails` and `tail_degrees` sum those from each
    exponent on. Far away, an atom's multipole l gives at most `sizes` [atoms, l] over r to the power l + 1.
    """

    centres: Floats
    exponents: Floats
    strengths: np.ndarray
    degrees: Ints
    tails: np.ndarray
    tail_degrees: Ints
    sizes: Floats
    unit: np.ndarray = np.ones(1)


@inner
def add_potentials(
    out: Rows, degree: int, products: Rows, size: float, sources: Sources, atoms: Ints, origin: Floats
) -> None:
    """Add the derivatives of some atoms' potential, averaged over `products` [xyz and exponent].

    The smaller their `size`, the sooner a source counts as a point, and then as a simpler one.
    """
    steps, table, count = rows(3, np.float64), rows(STARTS[degree + 5], np.float64), len(sources.exponents)
    radial, spherical = rows(degree + 5, np.float64), rows(degree + 1, np.float64)
    sharpness, bluntest = rows(count, np.float64), rows(1, np.float64)
    for k in range(count):
        sharpness[k] = root(1 / (1 / products[3] + 1 / sources.exponents[k]))
        bluntest[0, k] = least(sharpness[k])
    reach = sqrt(min(max(log(size / _ERROR), 2.0), _POINTLIKE))
    for atom in atoms:
        distances = _measure(products, sources.centres, atom, origin, steps)
        nearest, inverse, any_spherical = least(distances), 1 / distances, False
        for k in range(count):
            if nearest * bluntest[0, k] > reach:
                top = sources.tail_degrees[atom, k]
                while k == 0 and top >= 0 and size * sources.sizes[atom, top] < _ERROR * nearest ** (top + 1):
                    top -= 1
                if top >= 0:
                    _of_point(inverse, degree + top, radial)
                    _add(out, degree, sources.tails[atom, k], top, steps, radial, table)
                break
            top = sources.degrees[atom, k]
            if top >= 0:
                # Where the Gaussian is a point already, a blunter one is too, and keeps the series short.
                sharp = lesser(sharpness[k], sqrt(_POINTLIKE) * inverse)
                _of_gaussian(distances, sharp, degree + top, radial)
            if top > 0:
                _add(out, degree, sources.strengths[atom, k], top, steps, radial, table)
            elif top == 0:
                for order in range(degree + 1):
                    own = sources.strengths[atom, k, 0] * radial[order]
                    spherical[order] = own + spherical[order] if any_spherical else own
                any_spherical = True
        if any_spherical:
            _add(out, degree, sources.unit, _ZERO, steps, spherical, table)


@inner
def _measure(points: Rows, centres: Floats, atom: int, origin: Floats, steps: Rows) -> Lanes:
    for axis in range(3):
        steps[axis] = points[axis] - (centres[atom, axis] - origin[axis])
    return root(steps[0] * steps[0] + steps[1] * steps[1] + steps[2] * steps[2] + 1e-20)


@inner
def _of_point(inverse: Lanes, top: int, radial: Rows) -> None:
    """(d/dr / r)^n of 1 / r, for n up to `top`."""
    value, square = inverse, inverse * inverse
    for order in range(top + 1):
        radial[order] = value
        value = value * square * (-2 * order - 1)


@inner
def _of_gaussian(distances: Lanes, sharpness: Lanes, top: int, radial: Rows) -> None:
    """The same of erf(`sharpness` r) / r, from Boys' function of the top order by the downward recursion."""
    argument = (sharpness * distances) * (sharpness * distances)
    largest, scaled, value = most(argument), argument * (1 / _UNIT), 0 * argument
    for power in range(int(largest + 6 * sqrt(largest) + 9), -1, -1):
        value = value * scaled + _SERIES[top, power]
    for order in range(top, -1, -1):
        radial[order] = value
        value = (2 * argument * value + 1) * (1 / (2 * order - 1))
    scale = halvings(32 * scaled) * sharpness * (2 / sqrt(pi))
    for order in range(top + 1):
        radial[order] *= scale
        scale *= -2 * sharpness * sharpness


@inner
def _add(
    out: Rows, degree: int, strengths: np.ndarray, top: int, steps: Rows, radial: Rows, table: Rows
) -> None:
    """Add one source's derivatives. Each pass takes `table`, in place, to the next lower radial order."""
    for order in range(degree + top, -1, -1):
        for row in range(STARTS[degree + top - order + 1] - 1, 0, -1):
            value = steps[_AXES[row]] * table[_LOWER[row]]
            table[row] = value + _FACTORS[row] * table[_LOWEST[row]] if _FACTORS[row] else value
        table[0] = radial[order]
    for row in range(STARTS[degree + 1]):
        total = strengths[0] * table[row]
        for source in range(1, STARTS[top + 1]):
            total += strengths[source] * table[_SUMS[row, source]]
        out[row] += total


@compiled
def add_far_atoms(
    expansions: np.ndarray, points: np.ndarray, far: np.ndarray, origin: Floats, sources: Sources
) -> None:
    """Add to `expansions` [derivatives, LANES] at `points` [xyz, LANES]. `far` [atoms, LANES] is 1 or 0."""
    steps, table, radial = rows(3, np.float64), rows(len(POWERS), np.float64), rows(HIGHEST + 1, np.float64)
    for atom in range(len(far)):
        distances = _measure(rows_of(points), sources.centres, atom, origin, steps)
        top, degree, nearest = sources.tail_degrees[atom, 0], _ZERO, least(distances)
        # Each degree of the series is smaller than the last by about the group's radius over the distance.
        while top > 0 and sources.sizes[atom, top] < _FAR_ERROR * nearest ** (top + 1):
            top -= 1
        size = (sources.sizes[atom, 0] + (sources.sizes[atom, 1] + 3 / nearest) / nearest) / nearest
        while degree < EXPANSION and size * (_GROUP_RADIUS / nearest) ** (degree + 1) > _FAR_ERROR:
            degree += 1
        _of_point(rows_of(far)[atom] / distances, degree + top, radial)
        _add(rows_of(expansions), degree, sources.tails[atom, 0], top, steps, radial, table)


@inner
def add_expansion(out: Rows, degree: int, products: Rows, expansion: np.ndarray) -> None:
    """Add the Taylor series about the origin, whose derivatives are `expansion`."""
    monomials = rows(STARTS[EXPANSION + 1], np.float64)
    monomials[0] = 1
    for row in range(1, STARTS[EXPANSION + 1]):
        monomials[row] = monomials[_LOWER[row]] * products[_AXES[row]] * (1 / (_FACTORS[row] + 1))
    for own in range(min(degree, 4) + 1):
        for row in range(STARTS[own], STARTS[own + 1]):
            total = out[row]
            for term in range(STARTS[EXPANSION - own + 1]):
                total += expansion[_SUMS[term, row]] * monomials[term]
            out[row] = total


@compiled
def add_at_points(out: Floats, points: Floats, gaussians: Floats, degrees: Ints) -> None:
    """Add to `out` [batches, LANES] the potential at `points` [batches, xyz, LANES].

    `gaussians` is [count, xyz and sharpness and derivatives]. The sharpness is the exponent's root.
    """
    steps, table, radial = rows(3, np.float64), rows(STARTS[5], np.float64), rows(5, np.float64)
    origin = np.zeros(3)
    for batch in range(len(out)):
        for number in range(len(gaussians)):
            distances = _measure(rows_of(points[batch]), gaussians, number, origin, steps)
            inverse, sharpness, top = 1 / distances, gaussians[number, 3], degrees[number]
            if least(distances) * sharpness > sqrt(_POINTLIKE):
                _of_point(inverse, top, radial)
            else:
                _of_gaussian(
                    distances, lesser(sharpness + 0 * inverse, sqrt(_POINTLIKE) * inverse), top, radial
                )
            _add(rows_of(out[batch]), _ZERO, gaussians[number, 4:], top, steps, radial, table)
