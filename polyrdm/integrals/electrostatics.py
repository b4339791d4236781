"""The electrostatic potential of nuclei and of D, in atomic units, as a sum over the atoms' shares.

An atom's share is its nucleus and the products of primitives that belong to it. From afar, it is multipoles.
"""

from math import factorial, prod, sqrt
from typing import NamedTuple

import numpy as np
from pyscf.data.nist import BOHR
from scipy.spatial.distance import cdist

from polyrdm.integrals.hermite import PLACES, POWERS, STARTS, add_at_points
from polyrdm.integrals.primitives import Primitives
from polyrdm.integrals.products import DEGREE, FIRST, OVERLAP, OWNER, PARTNER, SECOND, products_of
from polyrdm.level.overlap import Window
from polyrdm.sparse.compiled import compiled
from polyrdm.sparse.lanes import LANES
from polyrdm.types import Floats, Ints

_TOP = 4
"""The highest multipole, of a product and of an atom."""
_TERMS = STARTS[_TOP + 1]
_NEAR, _POINT = 3.6 / BOHR, 1e8
_WEAK = 2e-4
"""A product with no larger term counts by its atom's multipoles at any distance."""
_INVERSE_FACTORIALS = np.array([1 / prod(map(factorial, powers)) for powers in POWERS[:_TERMS].tolist()])


class Share(NamedTuple):
    """Gaussians as `add_at_points` takes them: one `far`, and the `near` ones with their `degrees`."""

    far: Floats
    near: Floats
    degrees: Ints

    @property
    def charge(self) -> float:
        return float(self.far[4])


def shares(basis: Primitives, window: Window, rdm1: Floats, nearest: float = 0) -> list[Share]:
    """Of the window's own atoms, from D on all its atoms. No point will be within `nearest` bohr of one."""
    own, found = window.atoms[: window.own_atoms], []
    products = products_of(basis, own, window.atoms)
    gaussians, multipoles = np.zeros((2, len(products), 4 + _TERMS))
    _expand(gaussians, multipoles, basis, products, window.atoms, window.starts, rdm1)
    offsets = np.linalg.norm(gaussians[:, :3] - basis.centres[own[products[:, OWNER].astype(int)]], axis=1)
    is_compact = (offsets < nearest / 6) & (gaussians[:, 3] * (nearest - offsets) > 3.5)
    is_kept = (abs(gaussians[:, 4:]).max(axis=1) > _WEAK * (nearest > 0) + _WEAK / 100) & ~is_compact
    ends = np.searchsorted(products[:, OWNER], np.arange(len(own) + 1))
    for atom, charge, start, stop in zip(own, window.mol.atom_charges(), ends, ends[1:], strict=False):
        nucleus, kept = np.pad([*basis.centres[atom], _POINT, charge], (0, _TERMS - 1)), is_kept[start:stop]
        far, rest = (nucleus + multipoles[start:stop][chosen].sum(axis=0) for chosen in (slice(None), ~kept))
        degrees = np.append(_TOP, products[start:stop, DEGREE][kept].clip(0, _TOP)).astype(int)
        found.append(Share(far, np.vstack([rest, gaussians[start:stop][kept]]), degrees))
    return found


def potential(own: list[Share], points: Floats) -> Floats:
    """At `points` [count, xyz] in bohr."""
    found = np.zeros(len(points))
    for share, distances in zip(own, cdist([share.far[:3] for share in own], points), strict=True):
        near, far = np.flatnonzero(distances < _NEAR), np.flatnonzero(distances >= _NEAR)
        # Points at like distances take the same branches.
        near = near[distances[near].argsort()]
        found[near] += _at(points[near], share.near, share.degrees)
        found[far] += _at(points[far], share.far[None], share.degrees[:1])
    return found


def _at(points: Floats, gaussians: Floats, degrees: Ints) -> Floats:
    batches = -(-len(points) // LANES)
    padded = points.take(np.arange(batches * LANES), axis=0, mode="clip").reshape(batches, LANES, 3)
    add_at_points(out := np.zeros((batches, LANES)), padded.mT.copy(), gaussians, degrees)
    return out.ravel()[: len(points)]


@compiled
def _expand(
    gaussians: Floats,
    multipoles: Floats,
    basis: Primitives,
    products: Floats,
    atoms: Ints,
    starts: Ints,
    rdm1: Floats,
) -> None:
    """Each product's charge as derivatives of one Gaussian, and as multipoles on its atom."""
    e, shifts = np.zeros((3, 5, 5, 10)), np.ones(_TERMS)
    for number in range(len(products)):
        product, out = products[number], gaussians[number]
        i, j, owner, partner = (
            int(product[FIRST]),
            int(product[SECOND]),
            int(product[OWNER]),
            int(product[PARTNER]),
        )
        here, there = basis.centres[atoms[owner]], basis.centres[atoms[partner]]
        exponent = basis.exponents[i] + basis.exponents[j]
        out[3] = sqrt(exponent)
        for axis in range(3):
            out[axis] = (basis.exponents[i] * here[axis] + basis.exponents[j] * there[axis]) / exponent
            e[axis, 0, 0, 0] = 1
            for s in range(basis.degrees[i] + 1):
                for t in range(1 if s == 0 else 0, basis.degrees[j] + 1):
                    before = e[axis, s, t - 1] if t else e[axis, s - 1, t]
                    shift = out[axis] - (there[axis] if t else here[axis])
                    for h in range(s + t + 1):
                        lower = before[h - 1] / (2 * exponent) if h else 0.0
                        e[axis, s, t, h] = lower + shift * before[h] + (h + 1) * before[h + 1]
        for s in range(basis.spans[i, 0], basis.spans[i, 1]):
            for t in range(basis.spans[j, 0], basis.spans[j, 1]):
                element = rdm1[starts[owner] + basis.terms[s, 1], starts[partner] + basis.terms[t, 1]]
                charge = -2 * product[OVERLAP] * basis.coefficients[s] * basis.coefficients[t] * element
                a, b = POWERS[basis.terms[s, 0]], POWERS[basis.terms[t, 0]]
                for x in range(min(a[0] + b[0], _TOP) + 1):
                    for y in range(min(a[1] + b[1], _TOP - x) + 1):
                        for z in range(min(a[2] + b[2], _TOP - x - y) + 1):
                            value = e[0, a[0], b[0], x] * e[1, a[1], b[1], y] * e[2, a[2], b[2], z]
                            out[4 + PLACES[x, y, z]] += (1 - 2 * ((x + y + z) % 2)) * charge * value
        for row in range(1, _TERMS):
            axis = 0 if POWERS[row, 0] else 1 if POWERS[row, 1] else 2
            last = PLACES[
                POWERS[row, 0] - (axis == 0), POWERS[row, 1] - (axis == 1), POWERS[row, 2] - (axis == 2)
            ]
            shifts[row] = shifts[last] * (here[axis] - out[axis])
        for degree in range(min(int(product[DEGREE]), _TOP) + 1):
            for own in range(STARTS[degree], STARTS[degree + 1]):
                for row in range(STARTS[_TOP - degree + 1]):
                    a, b = POWERS[own], POWERS[row]
                    moved = out[4 + own] * shifts[row] * _INVERSE_FACTORIALS[row]
                    multipoles[number, 4 + PLACES[a[0] + b[0], a[1] + b[1], a[2] + b[2]]] += moved
