"""Exchange and correlation, as powers of a rough density: no sum over atoms gives their shape between atoms.

Both the density and the orbitals are smoothed, so that a coarse cubic lattice integrates them almost exactly,
however the molecule lies in it. What smoothing loses is close to the nuclei, where the other terms mend it.
"""

from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np
from pyscf.data.nist import BOHR
from scipy.spatial import KDTree

from polyrdm.flexible.hermite import POWERS
from polyrdm.flexible.primitives import Primitives, primitives
from polyrdm.level import Level
from polyrdm.sparse.compiled import compiled
from polyrdm.sparse.tiles import Tiles, add_to
from polyrdm.structure import Structure
from polyrdm.structure.elements import RADII
from polyrdm.types import Floats, Ints

ROOTS = 4
"""The density is taken to the powers 1/6, 2/6, 3/6 and 4/6."""
FINE, COARSE = 0.46, 0.62
"""Spacings in bohr. They leave 5e-7 and 1e-5 in D; over many training rows, the second averages out."""
_TIGHTEST, _SIDE = 1.5, 8
"""The largest exponent in atomic units, and the points along a box's edge."""
_NEGLIGIBLE = 5e-9
"""Of the product of two orbitals."""
# An atom's valence density falls as exp(-3r / its radius). These Gaussians follow that, without the cusp.
_EXPONENTS, _SHARES = np.array([0.045, 0.113, 0.295]), np.array([0.004, 0.07, 0.15])


def add_lattice_terms(
    matrices: Sequence[Tiles],
    structure: Structure,
    level: Level,
    elements: Sequence[str],
    weights: Floats,
    spacing: float,
    pool: Executor,
) -> None:
    """Add to n `matrices`.

    `weights` [n, elements, ROOTS] multiply each element's share of each power.
    """
    basis, numbers = primitives(structure, level, _TIGHTEST), structure.numbers
    decays = np.minimum(3 * BOHR / RADII[numbers], 2.4)
    valence = np.where(numbers > 2, (numbers - 3) % 8 + 1, numbers)
    densities = np.column_stack(
        [decays**2, valence * decays**3 / 25, list(map(elements.index, structure.elements))]
    )
    edge, reach = _SIDE * spacing, np.sqrt(-np.log(20 * _NEGLIGIBLE) / basis.exponents.min())
    steps = np.mgrid[(slice(-(most := int(reach / edge + 1)), most + 1),) * 3].reshape(3, -1).T
    origin, tree = basis.centres.mean(axis=0), KDTree(basis.centres)
    cells = np.unique(np.rint((basis.centres - origin) / edge).astype(int), axis=0)
    middles = origin + edge * np.unique((cells[:, None] + steps).reshape(-1, 3), axis=0)
    middles = middles[tree.query(middles)[0] < 0.7 * reach + 0.6 * edge]

    def integrate(middle: Floats) -> tuple[Ints, Floats]:
        atoms = np.array(tree.query_ball_point(middle, reach + 0.7 * edge, return_sorted=True))
        axes = middle[:, None] + spacing * (np.arange(_SIDE) - (_SIDE - 1) / 2)
        orbitals, values = _orbitals(basis, atoms, axes)
        return orbitals, (
            values * _potentials(basis.centres, densities, atoms, axes, weights * spacing**3)[:, None]
        ) @ values.T

    for start in range(0, len(middles), 256):
        for orbitals, blocks in pool.map(integrate, middles[start : start + 256]):
            for matrix, block in zip(matrices, blocks, strict=True):
                _add(matrix, orbitals, block)


@compiled
def _orbitals(basis: Primitives, atoms: Ints, axes: Floats) -> tuple[Ints, Floats]:
    """Those that matter in a box, and their values [orbitals, points].

    A Gaussian is a product over `axes`.
    """
    numbers = np.array(
        [
            number
            for atom in atoms
            for number in range(basis.first_orbitals[atom], basis.first_orbitals[atom + 1])
        ]
    )
    values, bounds = np.zeros((len(numbers), _SIDE**3)), np.zeros(len(numbers))
    lines, peaks, start = np.empty((3, 5, _SIDE)), np.empty((3, 5)), 0
    for atom in atoms:
        for shell in range(basis.first_shells[atom], basis.first_shells[atom + 1]):
            _fill_lines(lines, peaks, axes, basis.centres[atom], basis.exponents[shell], basis.degrees[shell])
            for term in range(basis.spans[shell, 0], basis.spans[shell, 1]):
                x, y, z = POWERS[basis.terms[term, 0]]
                row, coefficient = start + basis.terms[term, 1], basis.coefficients[term]
                bound = abs(coefficient) * peaks[0, x] * peaks[1, y] * peaks[2, z]
                if bound > 10 * _NEGLIGIBLE:
                    bounds[row] += bound
                    _add_product(values[row], coefficient, lines[0, x], lines[1, y], lines[2, z])
        start += basis.first_orbitals[atom + 1] - basis.first_orbitals[atom]
    kept = np.flatnonzero(bounds * min(bounds.max(), 0.2) > 20 * _NEGLIGIBLE)
    return numbers[kept], values[kept]


@compiled
def _potentials(centres: Floats, densities: Floats, atoms: Ints, axes: Floats, weights: Floats) -> Floats:
    """[n, points]. `densities` [atoms, 3] gives each's scale, height and element."""
    by_element = np.zeros((weights.shape[1], _SIDE**3))
    lines, peaks = np.empty((3, 1, _SIDE)), np.empty((3, 1))
    for atom in atoms:
        for k in range(len(_SHARES)):
            _fill_lines(lines, peaks, axes, centres[atom], densities[atom, 0] * _EXPONENTS[k], 0)
            if peaks[0, 0] * peaks[1, 0] * peaks[2, 0] > 1e-16:
                _add_product(
                    by_element[int(densities[atom, 2])],
                    densities[atom, 1] * _SHARES[k],
                    lines[0, 0],
                    lines[1, 0],
                    lines[2, 0],
                )
    total = by_element.sum(axis=0) + 1e-20
    root, potentials = total ** (1 / 6), np.zeros((len(weights), _SIDE**3))
    for n in range(len(weights)):
        for element in range(len(by_element)):
            for point in range(_SIDE**3):
                value = 0.0
                for power in range(ROOTS - 1, -1, -1):
                    value = (value + weights[n, element, power]) * root[point]
                potentials[n, point] += value * by_element[element, point] / total[point]
    return potentials


@compiled
def _fill_lines(
    lines: Floats, peaks: Floats, axes: Floats, centre: Floats, exponent: float, degree: int
) -> None:
    """`lines` [xyz, power, points along an edge] gets a Gaussian's factors, and `peaks` their largest
    sizes."""
    peaks[:] = 0
    for axis in range(3):
        for point in range(_SIDE):
            step = axes[axis, point] - centre[axis]
            value = np.exp(-exponent * step**2) if exponent * step**2 < 23 else 0.0
            for power in range(degree + 1):
                lines[axis, power, point], peaks[axis, power] = value, max(peaks[axis, power], abs(value))
                value *= step


@compiled
def _add_product(values: Floats, scale: float, x: Floats, y: Floats, z: Floats) -> None:
    for i in range(_SIDE):
        for j in range(_SIDE):
            factor = scale * x[i] * y[j]
            for k in range(_SIDE):
                values[(i * _SIDE + j) * _SIDE + k] += factor * z[k]


@compiled
def _add(matrix: Tiles, orbitals: Ints, block: Floats) -> None:
    for i in range(len(orbitals)):
        for j in range(len(orbitals)):
            add_to(matrix, orbitals[i], orbitals[j], block[i, j])
