"""Exchange and correlation, as powers of a rough density: no sum over atoms gives their shape between atoms.

Both the density and the orbitals are smoothed, so that a coarse cubic lattice integrates them almost exactly,
however the molecule lies in it. What smoothing loses is close to the nuclei, where the other terms mend it.
The lattice is cut into boxes, and a vector holds one plane of a box.
"""

from collections.abc import Sequence
from concurrent.futures import Executor
from math import frexp, log, sqrt
from typing import NamedTuple

import numpy as np
from pyscf.data.nist import BOHR
from scipy.spatial import KDTree

from polyrdm.integrals.hermite import POWERS
from polyrdm.integrals.primitives import Primitives, primitives
from polyrdm.level import Level
from polyrdm.sparse.blas import multiply
from polyrdm.sparse.compiled import compiled, inner
from polyrdm.sparse.lanes import LANES, Lanes, Rows, aligned, halvings, least, most, root, rows, rows_of
from polyrdm.sparse.tiles import Tiles
from polyrdm.structure import Structure
from polyrdm.structure.elements import RADII
from polyrdm.structure.space import compact_groups
from polyrdm.threads import in_order
from polyrdm.types import Floats, Ints

ROOTS = 4
"""The density is taken to the powers 1/6, 2/6, 3/6 and 4/6."""
FINE, COARSE = 0.46, 0.62
"""Spacings in bohr. They leave 5e-7 and 1e-5 in D; over many training rows, the second averages out."""
_TIGHTEST, _SIDE = 1.5, 8
"""The largest exponent in atomic units, and the points along a box's edge."""
_NEGLIGIBLE = 1e-7
"""Of the product of two orbitals."""
# An atom's valence density falls as exp(-3r / its radius). These Gaussians follow that, without the cusp.
EXPONENTS, SHARES = np.array([0.045, 0.113, 0.295]), np.array([0.004, 0.07, 0.15])
_BOXES_TOGETHER, _ROWS_TOGETHER = 32, 32
_PLANE = (np.indices((_SIDE, _SIDE)).reshape(2, LANES) - (_SIDE - 1) / 2).astype(np.float32)
_POINTS = _SIDE * LANES


class _Lattice(NamedTuple):
    """`densities` [atoms, 3] gives each's scale, height and element. Beyond `reach` it misses a box."""

    basis: Primitives
    densities: Floats
    weights: Floats
    spacing: float
    reach: float


def add_lattice_terms(
    matrices: Sequence[Tiles],
    structure: Structure,
    level: Level,
    elements: Sequence[str],
    weights: Floats,
    spacing: float,
    pool: Executor,
) -> None:
    """Add halves to n `matrices`. `weights` [n, elements, ROOTS] multiply its share of each power."""
    basis, kinds = primitives(structure, level, _TIGHTEST), list(map(elements.index, structure.elements))
    densities = np.column_stack([atom_densities(structure), kinds])
    edge, reach = _SIDE * spacing, np.sqrt(-np.log(_NEGLIGIBLE) / basis.exponents.min())
    lattice, tree = (
        _Lattice(basis, densities, weights * spacing**3, spacing, reach + 0.7 * edge),
        KDTree(basis.centres),
    )
    middles = _boxes(tree, edge, 0.7 * reach + 0.6 * edge)

    def integrate(boxes: Ints) -> tuple[Ints, np.ndarray]:
        centre = middles[boxes].mean(axis=0)
        radius = np.linalg.norm(middles[boxes] - centre, axis=1).max() + lattice.reach
        atoms = np.array(tree.query_ball_point(centre, radius, return_sorted=True))
        orbitals, starts = basis.orbitals(atoms)
        blocks, values = (
            np.zeros((len(weights), len(orbitals), len(orbitals)), np.float32),
            aligned(3, len(orbitals), _POINTS),
        )
        _integrate(
            blocks,
            lattice,
            middles[boxes],
            atoms,
            starts,
            values,
            np.empty(len(orbitals)),
            np.empty(len(orbitals), int),
        )
        return orbitals, blocks

    for orbitals, blocks in in_order(pool, integrate, compact_groups(middles, _BOXES_TOGETHER)):
        for matrix, block in zip(matrices, blocks, strict=True):
            matrix.add(orbitals, orbitals, block)


def atom_densities(structure: Structure) -> Floats:
    """[atoms, 2]: what multiplies `EXPONENTS`, and what multiplies `SHARES`."""
    numbers = structure.numbers
    decays = np.minimum(3 * BOHR / RADII[numbers], 2.4)
    valence = np.where(numbers > 2, (numbers - 3) % 8 + 1, numbers)
    return np.column_stack([decays**2, valence * decays**3 / 25])


def _boxes(atoms: KDTree, edge: float, reach: float) -> Floats:
    """[boxes, xyz]: the middles that lie within `reach` of an atom."""
    origin, more = atoms.data.mean(axis=0), int(reach / edge + 1)
    cells = np.rint((atoms.data - origin) / edge).astype(int)
    corner = cells.min(axis=0) - more
    shape = cells.max(axis=0) + more + 1 - corner
    codes = np.ravel_multi_index((cells - corner).T, shape)
    for stride in (1, shape[2], shape[2] * shape[1]):
        codes = np.unique(codes[:, None] + stride * np.arange(-more, more + 1))
    middles = origin + edge * (corner + np.column_stack(np.unravel_index(codes, shape)))
    return np.asarray(middles[atoms.query(middles, distance_upper_bound=reach)[0] < reach])


@compiled
def _integrate(
    blocks: np.ndarray,
    lattice: _Lattice,
    middles: Floats,
    atoms: Ints,
    starts: Ints,
    values: np.ndarray,
    bounds: Floats,
    kept: Ints,
) -> None:
    """Add to `blocks` [n, orbitals, orbitals], where the `atoms` begin at `starts`. The rest is room."""
    plain, ranked, weighted = values[0], values[1], values[2]
    by_element, potential = rows(lattice.weights.shape[1] * _SIDE, np.float32), rows(_SIDE, np.float32)
    products = plain.reshape(-1)
    for middle in middles:
        _fill_box(rows_of(plain), bounds, by_element, lattice, middle, atoms, starts)
        count = _rank(kept, bounds)
        for row in range(count):
            for plane in range(_SIDE):
                rows_of(ranked)[row * _SIDE + plane] = rows_of(plain)[kept[row] * _SIDE + plane]
        for n in range(len(blocks)):
            _fill_potential(potential, by_element, lattice.weights[n])
            for top in range(0, count, _ROWS_TOGETHER):
                height, width = min(_ROWS_TOGETHER, count - top), 0
                while (
                    width < top + height and bounds[kept[top]] * min(bounds[kept[width]], 0.2) > _NEGLIGIBLE
                ):
                    width += 1
                for row in range(height):
                    for plane in range(_SIDE):
                        rows_of(weighted)[row * _SIDE + plane] = (
                            rows_of(ranked)[(top + row) * _SIDE + plane] * potential[plane]
                        )
                multiply(products, weighted, False, ranked, True, height, width, _POINTS, 1.0, 0.0)
                for row in range(top, top + height):
                    for column in range(min(width, row + 1)):
                        blocks[n, kept[row], kept[column]] += products[(row - top) * width + column] * (
                            0.5 if row == column else 1
                        )


@inner
def _rank(kept: Ints, bounds: Floats) -> int:
    """Fill `kept` with the orbitals that matter, roughly the largest first, and say how many."""
    largest, count, ends = 0.0, 0, rows(1, np.float64)
    for bound in bounds:
        largest = min(max(largest, bound), 0.2)
    ends[0] = 0
    for orbital in range(len(bounds)):
        if bounds[orbital] * largest > _NEGLIGIBLE:
            halved = max(-frexp(bounds[orbital])[1], 0)
            bounds[orbital], ends[0, halved + 1] = 0.7 / (1 << halved), ends[0, halved + 1] + 1
        else:
            bounds[orbital] = 0
    for halved in range(1, LANES):
        ends[0, halved] += ends[0, halved - 1]
    for orbital in range(len(bounds)):
        if bounds[orbital]:
            halved = -frexp(bounds[orbital])[1]
            kept[int(ends[0, halved])], ends[0, halved], count = orbital, ends[0, halved] + 1, count + 1
    return count


@inner
def _fill_box(
    values: Rows,
    bounds: Floats,
    by_element: Rows,
    lattice: _Lattice,
    middle: Floats,
    atoms: Ints,
    starts: Ints,
) -> None:
    """The orbitals' `values` [orbitals, planes] and their `bounds`, and the density [elements, planes].

    A Gaussian is the product of one in the plane and one across it, whose values take the first few lanes.
    """
    basis, steps, powers = lattice.basis, rows(3, np.float32), rows(15, np.float32)
    across = rows(2, np.float32)
    for orbital in range(len(bounds)):
        bounds[orbital] = 0
    for row in range(lattice.weights.shape[1] * _SIDE):
        by_element[row] = 1e-20
    for place in range(len(atoms)):
        atom, square = atoms[place], 0.0
        for axis in range(3):
            square += (middle[axis] - basis.centres[atom, axis]) ** 2
        if square > lattice.reach**2:
            continue
        for axis in range(3):
            steps[axis] = rows_of(_PLANE)[(axis + 1) % 2] * lattice.spacing + (
                middle[axis] - basis.centres[atom, axis]
            )
            powers[5 * axis] = 1
            for power in range(basis.highest):
                powers[5 * axis + power + 1] = powers[5 * axis + power] * steps[axis]
        along, within = (
            steps[0] * steps[0] * (1 / log(2)),
            (steps[1] * steps[1] + steps[2] * steps[2]) * (1 / log(2)),
        )
        nearest = (least(along) + least(within)) * log(2)
        for k in range(len(SHARES)):
            exponent, first = (
                lattice.densities[atom, 0] * EXPONENTS[k],
                int(lattice.densities[atom, 2]) * _SIDE,
            )
            if exponent * nearest < 30:
                flat, across[0] = (
                    halvings(exponent * within),
                    lattice.densities[atom, 1] * SHARES[k] * halvings(exponent * along),
                )
                for plane in range(_SIDE):
                    by_element[first + plane] += across[0, plane] * flat
        for shell in range(basis.first_shells[atom], basis.first_shells[atom + 1]):
            if basis.exponents[shell] * nearest > 18:
                continue
            flat, across[0] = (
                halvings(basis.exponents[shell] * within),
                halvings(basis.exponents[shell] * along),
            )
            for term in range(basis.spans[shell, 0], basis.spans[shell, 1]):
                cartesian, orbital = basis.terms[term, 0], starts[place] + basis.terms[term, 1]
                own = flat * powers[5 + POWERS[cartesian, 1]] * powers[10 + POWERS[cartesian, 2]]
                across[1] = basis.coefficients[term] * across[0] * powers[POWERS[cartesian, 0]]
                bound = sqrt(most(own * own) * most(across[1] * across[1]))
                if bound > _NEGLIGIBLE / 2:
                    for plane in range(_SIDE):
                        row = orbital * _SIDE + plane
                        values[row] = (
                            values[row] + across[1, plane] * own
                            if bounds[orbital]
                            else across[1, plane] * own
                        )
                    bounds[orbital] += bound


@inner
def _fill_potential(potential: Rows, by_element: Rows, weights: Floats) -> None:
    """`weights` is [elements, ROOTS]."""
    for plane in range(_SIDE):
        total = by_element[plane]
        for element in range(1, len(weights)):
            total += by_element[element * _SIDE + plane]
        sixth, potential[plane] = _sixth_root(total), 0
        for element in range(len(weights)):
            value = 0 * sixth
            for power in range(ROOTS - 1, -1, -1):
                value = (value + weights[element, power]) * sixth
            potential[plane] += value * (by_element[element * _SIDE + plane] / total)


@inner
def _sixth_root(values: Lanes) -> Lanes:
    """By Halley's iteration, from the power 1/8 + 1/32 + 1/128."""
    square = root(values)
    eighth = root(root(square))
    smaller = root(root(eighth))
    found = eighth * smaller * root(root(smaller))
    for _ in range(2):
        cube = found * found * found
        found *= (cube + 2 * square) / (2 * cube + square)
    return found
