"""The overlap, and the kinetic energy with the potential of nuclei and sources, summed as it is computed."""

from concurrent.futures import Executor

import numpy as np
from pyscf.data.nist import BOHR
from scipy.spatial import KDTree

from polyrdm.flexible import hermite
from polyrdm.flexible.hermite import LANES, PLACES, POWERS, Sources
from polyrdm.flexible.primitives import Primitives
from polyrdm.sparse.compiled import compiled
from polyrdm.sparse.tiles import Tiles, add_to
from polyrdm.structure.space import compact_groups
from polyrdm.types import Floats, Ints

_NEGLIGIBLE = 1e-10
"""The overlap of two primitives, with their largest coefficients, below which their product is left out."""
_ATOMS_TOGETHER = 12
_NEAR = 11 / BOHR
"""Atoms farther than this from all of a group enter through one Taylor series."""


def add_integrals(fock: Tiles, overlap: Tiles, basis: Primitives, sources: Sources, pool: Executor) -> None:
    """Add an electron's energy to `fock`, in hartree, and fill `overlap`.

    Groups of atoms share no element.
    """
    tree, positions = KDTree(basis.centres), basis.centres
    groups = list(compact_groups(positions, _ATOMS_TOGETHER))
    centres = np.array([positions[group].mean(axis=0) for group in groups])
    radii = np.array(
        [
            np.linalg.norm(positions[group] - centre, axis=1).max()
            for group, centre in zip(groups, centres, strict=True)
        ]
    )
    reach = np.sqrt(-2 * np.log(_NEGLIGIBLE) / basis.exponents.min())

    def expand(start: int) -> Floats:
        lanes = np.arange(start, start + LANES) % len(groups)
        return np.asarray(hermite.far_expansions(centres[lanes].T.copy(), radii[lanes] + _NEAR, sources).T)

    def fill(group: Ints, centre: Floats, radius: float, expansion: Floats) -> None:
        partners, near = (np.array(tree.query_ball_point(centre, radius + more)) for more in (reach, _NEAR))
        _add_group(fock, overlap, basis, _products(basis, group, partners), sources, near, centre, expansion)

    expansions = np.ascontiguousarray(np.vstack(list(pool.map(expand, range(0, len(groups), LANES)))))
    list(pool.map(fill, groups, centres, radii, expansions))


@compiled
def _products(basis: Primitives, group: Ints, partners: Ints) -> Floats:
    """[products, 10]: xyz, exponent, two atoms, their shells, the degree, and a key that sorts alike ones
    together."""
    found = []
    for a in group:
        for b in partners:
            first, second = basis.centres[a], basis.centres[b]
            square = (first[0] - second[0]) ** 2 + (first[1] - second[1]) ** 2 + (first[2] - second[2]) ** 2
            for i in range(basis.first_shells[a], basis.first_shells[a + 1] if b <= a else 0):
                for j in range(basis.first_shells[b], min(basis.first_shells[b + 1], i + 1)):
                    p = basis.exponents[i] + basis.exponents[j]
                    share = basis.exponents[j] / p
                    decay = basis.exponents[i] * share * square
                    if (
                        decay < 30
                        and basis.sizes[i] * basis.sizes[j] * (np.pi / p) ** 1.5 * np.exp(-decay)
                        > _NEGLIGIBLE
                    ):
                        x, y, z = (
                            first[0] + share * (second[0] - first[0]),
                            first[1] + share * (second[1] - first[1]),
                            first[2] + share * (second[2] - first[2]),
                        )
                        degree = basis.degrees[i] + basis.degrees[j]
                        key = 1e9 * degree + (3e8 + (b if share > 0.5 else a) if p > 1.5 else a + b / 1e6)
                        found.append((x, y, z, p, float(a), float(b), float(i), float(j), float(degree), key))
    products = np.array(found)
    return products[np.argsort(products[:, 9])]


@compiled
def _add_group(
    fock: Tiles,
    overlap: Tiles,
    basis: Primitives,
    products: Floats,
    sources: Sources,
    near: Ints,
    centre: Floats,
    expansion: Floats,
) -> None:
    start, lanes, scratch = 0, np.empty((4, LANES)), np.zeros((3, 5, 7, 12))
    while start < len(products):
        degree, count = products[start, 8], 1
        while count < LANES and start + count < len(products) and products[start + count, 8] == degree:
            count += 1
        for lane in range(LANES):
            for row in range(4):
                lanes[row, lane] = products[start + lane % count, row]
        derivatives = hermite.potentials(lanes, int(degree), sources, near)
        if len(near) < len(sources.centres):
            hermite.add_expansion(derivatives, int(degree), lanes, centre, expansion)
        for lane in range(count):
            _add_product(fock, overlap, basis, products[start + lane], derivatives[:, lane], scratch)
        start += count


@compiled
def _add_product(
    fock: Tiles, overlap: Tiles, basis: Primitives, product: Floats, derivatives: Floats, e: Floats
) -> None:
    """`e` [xyz, power, power, derivative] receives the product's expansion in derivatives of one Gaussian."""
    p, a, b, i, j = product[3], int(product[4]), int(product[5]), int(product[6]), int(product[7])
    exponent = 0.0
    for axis in range(3):
        left, right = product[axis] - basis.centres[a, axis], product[axis] - basis.centres[b, axis]
        exponent += basis.exponents[i] * left**2 + basis.exponents[j] * right**2
        e[axis, 0, 0, 0] = 1
        for s in range(basis.degrees[i] + 1):
            for t in range(1 if s == 0 else 0, basis.degrees[j] + 3):
                u, w, shift = (s, t - 1, right) if t else (s - 1, t, left)
                for h in range(s + t + 1):
                    raised = e[axis, u, w, h - 1] / (2 * p) if h else 0.0
                    e[axis, s, t, h] = raised + shift * e[axis, u, w, h] + (h + 1) * e[axis, u, w, h + 1]
    size = np.exp(-exponent) * (np.pi / p) ** 1.5
    for first in range(basis.spans[i, 0], basis.spans[i, 1]):
        for second in range(basis.spans[j, 0], basis.spans[j, 1]):
            s, t, total = basis.terms[first, 0], basis.terms[second, 0], 0.0
            for x in range(POWERS[s, 0] + POWERS[t, 0] + 1):
                for y in range(POWERS[s, 1] + POWERS[t, 1] + 1):
                    plane = e[0, POWERS[s, 0], POWERS[t, 0], x] * e[1, POWERS[s, 1], POWERS[t, 1], y]
                    for z in range(POWERS[s, 2] + POWERS[t, 2] + 1):
                        total += plane * e[2, POWERS[s, 2], POWERS[t, 2], z] * derivatives[PLACES[x, y, z]]
            sx, sy, sz = (
                e[0, POWERS[s, 0], POWERS[t, 0], 0],
                e[1, POWERS[s, 1], POWERS[t, 1], 0],
                e[2, POWERS[s, 2], POWERS[t, 2], 0],
            )
            for axis, others in enumerate((sy * sz, sx * sz, sx * sy)):
                u, w, width = POWERS[s, axis], POWERS[t, axis], basis.exponents[j]
                lowered = w * (w - 1) / 2 * e[axis, u, max(w - 2, 0), 0]
                total += others * (
                    width * (2 * w + 1) * e[axis, u, w, 0] - 2 * width**2 * e[axis, u, w + 2, 0] - lowered
                )
            scale = size * basis.coefficients[first] * basis.coefficients[second]
            row, column = (
                basis.first_orbitals[a] + basis.terms[first, 1],
                basis.first_orbitals[b] + basis.terms[second, 1],
            )
            for _ in range(1 + (i != j)):
                add_to(fock, row, column, scale * total)
                add_to(overlap, row, column, scale * sx * sy * sz)
                row, column = column, row
