"""The overlap, and the kinetic energy with the potential of nuclei and sources, summed as it is computed.

Each product of two primitives lies near the atom that it belongs to. It is added once,
so what is filled in is half of a matrix, which its transpose completes.
"""

from concurrent.futures import Executor

import numpy as np
from pyscf.data.nist import BOHR
from scipy.spatial import KDTree

from polyrdm.integrals import hermite
from polyrdm.integrals.hermite import EXPANSION, PLACES, POWERS, STARTS, Sources
from polyrdm.integrals.primitives import Primitives
from polyrdm.integrals.products import (
    DEGREE,
    FIRST,
    KEY,
    NEGLIGIBLE,
    OVERLAP,
    OWNER,
    PARTNER,
    SECOND,
    SIZE,
    products_of,
)
from polyrdm.sparse.compiled import compiled, inner
from polyrdm.sparse.lanes import LANES, Rows, rows
from polyrdm.sparse.tiles import Tiles
from polyrdm.structure.space import compact_groups
from polyrdm.threads import in_order
from polyrdm.types import Floats, Ints

_ATOMS_TOGETHER = 12
_NEAR = 9 / BOHR
"""Atoms farther than this from all of a group enter through one Taylor series."""


def add_integrals(fock: Tiles, overlap: Tiles, basis: Primitives, sources: Sources, pool: Executor) -> None:
    """Add half of an electron's energy to `fock`, in hartree, and half of S to `overlap`."""
    tree, positions = KDTree(basis.centres), basis.centres
    groups = list(compact_groups(positions, _ATOMS_TOGETHER))
    centres = np.array([positions[group].mean(axis=0) for group in groups])
    radii = np.array(
        [
            np.linalg.norm(positions[group] - centre, axis=1).max()
            for group, centre in zip(groups, centres, strict=True)
        ]
    )
    reach = np.sqrt(-2 * np.log(NEGLIGIBLE) / basis.exponents.min())
    near = list(map(np.array, tree.query_ball_point(centres, radii + _NEAR)))

    def expand(start: int) -> np.ndarray:
        lanes, far = (
            np.arange(start, start + LANES) % len(groups),
            np.ones((len(positions), LANES)),
        )
        for lane, number in enumerate(lanes):
            far[near[number], lane] = 0
        found, points = np.zeros((STARTS[EXPANSION + 1], LANES)), centres[lanes] - centres[start]
        if far.any():
            hermite.add_far_atoms(found, points.T.copy(), far, centres[start], sources)
        return found.T.copy()

    def integrate(number: int) -> tuple[Ints, Ints, Floats]:
        group, centre = groups[number], centres[number]
        partners = np.array(tree.query_ball_point(centre, radii[number] + reach, return_sorted=True))
        products = products_of(basis, group, partners)
        (own, owners_starts), (others, partners_starts) = basis.orbitals(group), basis.orbitals(partners)
        blocks = np.zeros((2, len(own), len(others)))
        _integrate(
            blocks,
            basis,
            products,
            products[:, KEY].argsort(),
            (group, partners),
            (owners_starts, partners_starts),
            sources,
            near[number],
            centre,
            expansions[number],
        )
        return own, others, blocks

    expansions = np.vstack(list(pool.map(expand, range(0, len(groups), LANES))))
    for own, others, blocks in in_order(pool, integrate, range(len(groups))):
        fock.add(own, others, blocks[0])
        overlap.add(own, others, blocks[1])


@compiled
def _integrate(
    blocks: Floats,
    basis: Primitives,
    products: Floats,
    order: Ints,
    atoms: tuple[Ints, Ints],
    starts: tuple[Ints, Ints],
    sources: Sources,
    near: Ints,
    origin: Floats,
    expansion: np.ndarray,
) -> None:
    """Add to `blocks` [F and S, rows, columns], where owners' and partners' orbitals have `starts`."""
    done, highest = 0, basis.highest
    side, ends, points = STARTS[highest + 1], rows(8, np.float64), rows(4, np.float64)
    derivatives, integrals = rows(STARTS[2 * highest + 1], np.float64), rows(2 * side * side, np.float64)
    while done < len(order):
        degree, count, size, first, second = int(products[order[done], DEGREE]), 1, 0.0, 0, 0
        while count < LANES and done + count < len(order) and products[order[done + count], DEGREE] == degree:
            count += 1
        for lane in range(LANES):
            product = order[done + lane % count]
            for end in range(2):
                for axis in range(3):
                    ends[4 * end + axis, lane] = (
                        basis.centres[atoms[end][int(products[product, end])], axis] - origin[axis]
                    )
                ends[4 * end + 3, lane] = basis.exponents[int(products[product, FIRST + end])]
            own = basis.degrees[int(products[product, FIRST])]
            size, first, second = (
                max(size, products[product, SIZE]),
                max(first, own),
                max(second, degree - own),
            )
        for axis in range(3):
            points[axis] = (ends[axis] * ends[3] + ends[4 + axis] * ends[7]) / (ends[3] + ends[7])
        points[3] = ends[3] + ends[7]
        for row in range(STARTS[degree + 1]):
            derivatives[row] = 0
        hermite.add_expansion(derivatives, degree, points, expansion)
        hermite.add_potentials(derivatives, degree, points, size, sources, near, origin)
        _between_cartesians(integrals, side, first, second, degree, ends, derivatives)
        for lane in range(count):
            product = order[done + lane]
            i, j = int(products[product, FIRST]), int(products[product, SECOND])
            top, left = starts[0][int(products[product, OWNER])], starts[1][int(products[product, PARTNER])]
            for s in range(basis.spans[i, 0], basis.spans[i, 1]):
                for t in range(basis.spans[j, 0], basis.spans[j, 1]):
                    scale = products[product, OVERLAP] * basis.coefficients[s] * basis.coefficients[t]
                    pair, row, column = (
                        2 * (basis.terms[s, 0] * side + basis.terms[t, 0]),
                        top + basis.terms[s, 1],
                        left + basis.terms[t, 1],
                    )
                    blocks[0, row, column] += scale * integrals[pair, lane]
                    blocks[1, row, column] += scale * integrals[pair + 1, lane]
        done += count


@inner
def _between_cartesians(
    out: Rows, side: int, first: int, second: int, degree: int, ends: Rows, derivatives: Rows
) -> None:
    """`out` [side, side, F and S], over the plain Gaussians' overlap, to the degrees of each end and both.

    `ends` has each's xyz and exponent.
    `e` [xyz, power, power, derivative] expands a product in derivatives of one.
    """
    along_t = first + second + 4
    along_s = (second + 3) * along_t
    along_axis = (first + 1) * along_s
    e, width, inverse = rows(3 * along_axis, np.float64), ends[7], 1 / (ends[3] + ends[7])
    for axis in range(3):
        step = (ends[4 + axis] - ends[axis]) * inverse
        e[axis * along_axis] = 1
        for s in range(first + 1):
            for t in range(1 if s == 0 else 0, second + 3):
                here, shift = (
                    axis * along_axis + s * along_s + t * along_t,
                    step * (0 - ends[3] if t else width),
                )
                before = here - (along_t if t else along_s)
                for h in range(s + t + 1):
                    value = shift * e[before + h] if h < s + t else 0 * shift
                    value = value + 0.5 * inverse * e[before + h - 1] if h else value
                    e[here + h] = value + (h + 1) * e[before + h + 1] if h + 1 < s + t else value
    own = rows(6, np.float64)
    for s in range(STARTS[first + 1]):
        for t in range(STARTS[min(second, degree - POWERS[s, 0] - POWERS[s, 1] - POWERS[s, 2]) + 1]):
            at = (
                POWERS[s, 0] * along_s + POWERS[t, 0] * along_t,
                POWERS[s, 1] * along_s + POWERS[t, 1] * along_t + along_axis,
                POWERS[s, 2] * along_s + POWERS[t, 2] * along_t + 2 * along_axis,
            )
            for axis in range(3):
                w, own[axis] = POWERS[t, axis], e[at[axis]]
                kinetic = width * ((2 * w + 1) * own[axis] - 2 * width * e[at[axis] + 2 * along_t])
                own[3 + axis] = kinetic - w * (w - 1) / 2 * e[at[axis] - 2 * along_t] if w > 1 else kinetic
            total = own[3] * own[1] * own[2] + own[0] * (own[4] * own[2] + own[1] * own[5])
            for x in range(POWERS[s, 0] + POWERS[t, 0] + 1):
                for y in range(POWERS[s, 1] + POWERS[t, 1] + 1):
                    for z in range(POWERS[s, 2] + POWERS[t, 2] + 1):
                        total += e[at[0] + x] * e[at[1] + y] * e[at[2] + z] * derivatives[PLACES[x, y, z]]
            out[2 * (s * side + t)], out[2 * (s * side + t) + 1] = total, own[0] * own[1] * own[2]
