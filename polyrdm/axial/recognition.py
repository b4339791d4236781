"""Recognising a family's straight chain in plain atoms, in any place, orientation and order.

Seen along the axis, such a chain's atoms stand in a few columns, at the places that its blocks give them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np
from scipy.linalg import null_space, orthogonal_procrustes

from polyrdm.chain import Chain
from polyrdm.errors import InputError
from polyrdm.family import Family
from polyrdm.structure import Structure
from polyrdm.structure.elements import NUMBERS
from polyrdm.types import Floats, Ints

TOLERANCE = 0.003
"""Ångström that an atom may lie from its place. Three decimals are enough."""
_ROUGH, _END_ATOMS, _AXES_TRIED = 0.03, 60, 8


@dataclass(frozen=True, eq=False)
class Recognised:
    """The chain's atom i is the structure's `order[i]`, and `turn` [xyz, xyz] takes the one frame to the
    other.

    `misfit` is the root of the sum of the atoms' squared distances from their places, in ångström.
    """

    chain: Chain
    order: Ints
    turn: Floats
    misfit: float


@lru_cache(16)
def recognised(structure: Structure, family: Family) -> Recognised:
    reason = (
        f"{structure.name} is not a straight row of its rigid blocks: it is bent, twisted or another molecule"
    )
    if strangers := structure.species - family.species:
        reason = f"it has {min(strangers)}, which {family.name} has not"
    for points in () if strangers else _in_family_frames(structure, family):
        if walked := _walk(structure.numbers, points, family):
            sequence, order, planes = walked
            found = _fitted(structure, Chain(family, sequence, np.diff(planes)), order)
            if found.misfit < np.inf:
                Chain.build(family, sequence, found.chain.distances)
                return found
            reason = f"its atoms lie more than {TOLERANCE} Å from their places in the rigid blocks"
    raise InputError(
        "structure",
        f"this model serves straight chains of {family.name}, and {reason}; use the model flexible",
    )


def _in_family_frames(structure: Structure, family: Family) -> Iterator[Floats]:
    """The atoms [atoms, xyz], moved in each way that puts two outer columns where the family has them."""
    numbers, atoms = structure.numbers, [atom for block in family.blocks.values() for atom in block]
    sites = {(NUMBERS[element], complex(round(x, 4), round(y, 4))) for element, x, y, _ in atoms}
    for axis, hand, way in product(_axes(structure), (1, -1), (1, -1)):
        flat, heights = (
            structure.positions @ null_space(axis[None]) @ [1, hand * 1j],
            way * structure.positions @ axis,
        )
        p = abs(flat - flat.mean()).argmax()
        span = flat[q := abs(flat - flat[p]).argmax()] - flat[p]
        for (first, s), (second, t) in product(sorted(sites, key=str), repeat=2):
            if (first, second) == (numbers[p], numbers[q]) and abs(abs(t - s) - abs(span)) < _ROUGH:
                moved = s + (flat - flat[p]) * np.exp(1j * (np.angle(t - s) - np.angle(span)))
                yield np.column_stack([moved.real, moved.imag, heights])


def _axes(structure: Structure) -> Iterator[Floats]:
    """The commonest directions from an atom near one end to a like atom near the other."""
    positions = structure.positions
    end = positions[np.linalg.norm(positions - positions.mean(axis=0), axis=1).argmax()]
    order = np.linalg.norm(positions - end, axis=1).argsort()
    near, far = order[:_END_ATOMS], order[-_END_ATOMS:]
    steps = (positions[far] - positions[near, None])[structure.numbers[near, None] == structure.numbers[far]]
    steps = steps[np.linalg.norm(steps, axis=1) > 0.5]
    ways = steps / np.linalg.norm(steps, axis=1, keepdims=True)
    along = np.square(steps).sum(axis=1) - (ways @ steps.T) ** 2 < (3 * TOLERANCE) ** 2
    for _ in range(min(_AXES_TRIED, len(steps))):
        if (members := along[along.sum(axis=1).argmax()].copy()).any():
            yield np.linalg.svd(steps[members], full_matrices=False)[2][0]
        along[members] = False


def _walk(numbers: Ints, points: Floats, family: Family) -> tuple[tuple[str, ...], Ints, list[float]] | None:
    """The blocks, the order of the atoms and the planes, taking from the foot of each column in turn."""
    rising, columns, keys = points[:, 2].argsort(), dict[tuple[str, int, int], list[int]](), {}
    for name, block in family.blocks.items():
        keys[name] = [(element, round(200 * x), round(200 * y)) for element, x, y, _ in block]
        for key, (element, x, y, _) in zip(keys[name], block, strict=True):
            inside = (numbers == NUMBERS[element]) & (np.hypot(points[:, 0] - x, points[:, 1] - y) < _ROUGH)
            columns[key] = rising[inside[rising]].tolist()[::-1]
    used, sequence, planes, options = dict[int, None](), list[str](), list[float](), family.caps[0]
    while len(used) < len(numbers):
        fitting = []
        for name in options:
            block, taken = family.blocks[name], dict[int, int]()
            for index in sorted(range(len(block)), key=lambda index: block[index][3]):
                column = columns[keys[name][index]]
                while column and column[-1] in used:
                    column.pop()
                taken[index] = next(
                    (a for a in reversed(column) if a not in used and a not in taken.values()), -1
                )
            atoms = [taken[index] for index in range(len(block))]
            heights = [points[atom, 2] - place[3] for atom, place in zip(atoms, block, strict=True)]
            if min(atoms) >= 0 and max(heights) - min(heights) < _ROUGH:
                # The lowest comes next. Of two there, the larger, and then the one that fits better.
                aside = abs(points[atoms, :2] - [place[1:3] for place in block]).max()
                plane = float(np.mean(heights))
                fitting.append((plane - 2 * _ROUGH * len(block) + aside, plane, name, atoms))
        if not fitting:
            return None
        _, plane, name, atoms = min(fitting)
        used |= dict.fromkeys(atoms)
        options = [right for left, right in family.joins if left == name]
        sequence.append(name)
        planes.append(plane)
    is_whole = len(sequence) > 1 and sequence[-1] in family.caps[1] and np.diff(planes).min() > 0
    return (tuple(sequence), np.array([*used]), planes) if is_whole else None


def _fitted(structure: Structure, chain: Chain, order: Ints) -> Recognised:
    """The misfit is infinite if any atom is out of place."""
    given, places = (points - points.mean(axis=0) for points in (structure.positions[order], chain.positions))
    turn = orthogonal_procrustes(places, given)[0].T
    lifts = np.add.reduceat((given @ turn - places)[:, 2], chain.first_atoms[:-1]) / np.diff(
        chain.first_atoms
    )
    chain = chain.at(chain.distances + np.diff(lifts))
    errors = np.linalg.norm(given @ turn - chain.positions + chain.positions.mean(axis=0), axis=1)
    return Recognised(
        chain, order, turn, float(np.linalg.norm(errors)) if errors.max() < TOLERANCE else np.inf
    )
