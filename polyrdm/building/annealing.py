"""Relaxing and warming a grown coil, a short run at a time, since RDKit's force fields grow as the cube."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from polyrdm.building.growth import STIFFNESS, soft_radii
from polyrdm.building.units import HEAD, TAIL, Unit, end_group, joined
from polyrdm.structure.force_field import ForceField
from polyrdm.types import Floats, Progress

_FREE_ATOMS, _STEPS = 70, 400
_REACH = 6.0
"""Ångström within which the rest of the chain is felt, with room for both to have moved."""


def annealed(
    units: Sequence[Unit], positions: Floats, kelvin: float, random: Generator, progress: Progress
) -> Floats:
    """A run's neighbours along the chain are held in its force field, and all other atoms only repel it."""
    positions, tree = positions.copy(), KDTree(positions)
    radii = soft_radii([element for unit in units for element in unit.elements])
    starts = np.cumsum([0, *(len(unit.atoms) for unit in units)])
    held, start = -(-3 // min(unit.span for unit in units[1:-1])), 0
    while start < len(units):
        stop = min(int(np.searchsorted(starts, starts[start] + _FREE_ATOMS)), len(units))
        low, high = max(start - held, 0), min(stop + held, len(units))
        atoms = np.arange(starts[low], starts[high])
        mol, capped, own = _capped(units, low, high, starts, positions)
        free = np.zeros(len(capped), bool)
        free[own] = (starts[start] <= atoms) & (atoms < starts[stop])
        near = np.setdiff1d(np.concatenate(tree.query_ball_point(capped[free], _REACH)), atoms).astype(int)
        repulsion = _Repulsion(free, radii[starts[start] : starts[stop], None] + radii[near], positions[near])
        positions[atoms] = ForceField(mol, capped).heated(capped, kelvin, _STEPS, random, repulsion, free)[
            own
        ]
        progress(start := stop, len(units))
    return positions


def _capped(
    units: Sequence[Unit], low: int, high: int, starts: np.ndarray, positions: Floats
) -> tuple[object, Floats, slice]:
    """A run's molecule and positions with a hydrogen on each cut bond, and where its own atoms lie."""

    def cap(number: int, side: int, step: int) -> tuple[list[Unit], Floats]:
        if side not in units[number].stars:
            return [], np.empty((0, 3))
        inner = positions[starts[number] + units[number].joints[side]]
        bond = positions[starts[number + step] + units[number + step].joints[HEAD + TAIL - side]] - inner
        return [end_group("*[H]", side)], np.array([inner + 1.1 * bond / np.linalg.norm(bond)])

    (head, before), (tail, after) = cap(low, HEAD, -1), cap(high - 1, TAIL, 1)
    own = positions[starts[low] : starts[high]]
    mol = joined([*head, *units[low:high], *tail])
    return mol, np.vstack([before, own, after]), slice(len(before), len(before) + len(own))


class _Repulsion:
    """Of the `free` atoms by fixed `obstacles`, within `room` [free, obstacles]."""

    def __init__(self, free: np.ndarray, room: Floats, obstacles: Floats) -> None:
        self._free, self._room, self._obstacles = free, room, obstacles

    def __call__(self, positions: Floats) -> Floats:
        forces, own = np.zeros_like(positions), positions[self._free]
        pushes = 4 * STIFFNESS * (self._room / cdist(own, self._obstacles) - 1).clip(0)
        forces[self._free] = pushes.sum(axis=1, keepdims=True) * own - pushes @ self._obstacles
        return forces
