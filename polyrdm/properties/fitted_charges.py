"""Restrained charges fitted to the electrostatic potential (Bayly and others, J. Phys. Chem. 97, 10269).

The potential is a sum over the atoms' shares, and the fit is linear in it. So each window's share is fitted
by the atoms around it, and the charges add up to those of one whole fit, in linear time.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from pyscf import lib
from pyscf.data import radii
from pyscf.data.nist import BOHR
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from polyrdm.cost import Cost
from polyrdm.level import Level
from polyrdm.level.molecule import n_orbitals
from polyrdm.level.overlap import Window, windows
from polyrdm.result import Result
from polyrdm.structure import Structure
from polyrdm.structure.space import connected, pairs_within
from polyrdm.threads import in_order, own_threads
from polyrdm.types import Floats, Ints

RESTRAINT, TIGHTNESS = 5e-4, 0.1
"""The hyperbola's a and b, in atomic units."""
_SHELLS = 1.4, 1.6, 1.8, 2.0
_RADII = {1: 1.2, 6: 1.5, 7: 1.5, 8: 1.4, 9: 1.35, 15: 1.8, 16: 1.75, 17: 1.7}
"""Merz and Kollman's, in ångström. Other elements take their van der Waals radii."""
_ATOMS, _POINTS = 14 / BOHR, 17 / BOHR
"""How far from a window's share its fit reaches."""
_ROUNDS = 12


class _Fit(NamedTuple):
    """The normal equations of some `atoms`, whose charges sum to `total`."""

    atoms: Ints
    gram: Floats
    moments: Floats
    total: float

    def solved(self, restraints: Floats) -> Floats:
        system = np.pad(self.gram + np.diag(restraints[self.atoms]), (0, 1), constant_values=1)
        system[-1, -1] = 0
        return np.asarray(np.linalg.solve(system, np.append(self.moments, self.total))[:-1], float)


def esp_charges(result: Result) -> dict[str, Any]:
    """Each molecule is fitted on its own surface, to its own part of D, and is neutral."""
    structure = result.structure
    molecules, charges = connected(len(structure.numbers), structure.bonds), np.zeros(len(structure.numbers))
    fits = list(_fits(result, molecules))
    for _ in range(_ROUNDS):
        restraints, charges = RESTRAINT / np.hypot(charges, TIGHTNESS), 0 * charges
        for fit in fits:
            charges[fit.atoms] += fit.solved(restraints)
    charges -= (np.bincount(molecules, charges) / np.bincount(molecules))[molecules]
    by_residue = {"esp_charges_by_residue": structure.residues.sums(charges)} if structure.residues else {}
    return {"esp_charges": charges.tolist()} | by_residue


def esp_cost(structure: Structure, level: Level) -> Cost:
    return Cost(0.05 + 1e-3 * (size := n_orbitals(structure, level)), int(4e8) + 10**4 * size)


def surface(structure: Structure, molecules: Ints) -> tuple[Floats, Ints]:
    """Points [count, xyz] in bohr, one to a square ångström on each of four shells, and their molecules."""
    sizes = np.array([_RADII.get(number, radii.VDW[number] * BOHR) for number in structure.numbers.tolist()])
    points, owners, positions = [], [], structure.positions
    for scale in _SHELLS:
        pairs = pairs_within(positions, reach := scale * sizes)
        pairs = pairs[molecules[pairs[:, 0]] == molecules[pairs[:, 1]]]
        first, second = np.concatenate([pairs, pairs[:, ::-1]]).T
        for radius in np.unique(reach):
            sphere, atoms = radius * _directions(int(4 * np.pi * radius**2)), np.flatnonzero(reach == radius)
            own, other = first[reach[first] == radius], second[reach[first] == radius]
            steps, is_buried = positions[other] - positions[own], np.zeros((len(atoms), len(sphere)), bool)
            inside = 2 * steps @ sphere.T > (radius**2 + (steps**2).sum(axis=1) - reach[other] ** 2)[:, None]
            pair, direction = np.nonzero(inside)
            is_buried[np.searchsorted(atoms, own)[pair], direction] = True
            atom, direction = np.nonzero(~is_buried)
            points.append(positions[atoms[atom]] + sphere[direction])
            owners.append(molecules[atoms[atom]])
    return np.vstack(points) / BOHR, np.concatenate(owners)


def _directions(count: int) -> Floats:
    """Evenly spread, on Fibonacci's spiral."""
    heights, turns = 1 - (2 * np.arange(count) + 1) / count, np.pi * (3 - np.sqrt(5)) * np.arange(count)
    return np.column_stack([*np.sqrt(1 - heights**2) * [np.cos(turns), np.sin(turns)], heights])


def _fits(result: Result, molecules: Ints) -> Iterator[_Fit]:
    from polyrdm.integrals.electrostatics import potential, shares  # Other properties are spared Numba.
    from polyrdm.integrals.primitives import primitives

    structure, basis = result.structure, primitives(result.structure, result.level)
    points, owners = surface(structure, molecules)
    places, centres = KDTree(points), KDTree(basis.centres)

    def around(tree: KDTree, labels: Ints, atoms: Ints, reach: float) -> Ints:
        own = basis.centres[atoms]
        middle = own.mean(axis=0)
        near = np.array(tree.query_ball_point(middle, reach + np.linalg.norm(own - middle, axis=1).max()))
        near = near[labels[near] == molecules[atoms[0]]]
        return np.asarray(near[cdist(tree.data[near], own).min(axis=1) < reach])

    def fitted(window: Window) -> list[_Fit]:
        labels, found = molecules[window.atoms], []
        by_orbital = labels.repeat(np.diff(window.starts))
        rdm1 = result.rdm1.among(window.blocks) * (by_orbital[:, None] == by_orbital)
        every = shares(basis, window, rdm1, _SHELLS[0] * _RADII[1] / BOHR)
        for label in np.unique(labels[: window.own_atoms]):
            members = np.flatnonzero(labels[: window.own_atoms] == label)
            atoms = around(centres, molecules, window.atoms[members], _ATOMS)
            where = points[around(places, owners, window.atoms[members], _POINTS)]
            own, design = [every[member] for member in members], 1 / cdist(basis.centres[atoms], where)
            total = sum(share.charge for share in own)
            found.append(_Fit(atoms, design @ design.T, design @ potential(own, where), total))
        return found

    with own_threads(lib.num_threads()) as pool:
        for fits in in_order(pool, fitted, windows(structure, result.level)):
            yield from fits
