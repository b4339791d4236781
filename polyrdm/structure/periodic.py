"""Molecules in a periodic cell, whose edges are [3, xyz] in ångström, and zero where it is not periodic."""

from itertools import product

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order
from scipy.spatial import KDTree

from polyrdm.errors import InputError
from polyrdm.structure.atoms import BOND_SLACK, Structure
from polyrdm.structure.checks import find_flaw, find_heap
from polyrdm.structure.elements import RADII
from polyrdm.structure.space import connected
from polyrdm.types import Floats, Ints

TOUCHING = 4.0
"""Ångström."""
_SMALLEST_CELL = 2.0
_SNUG = 0.1


def made_whole(structure: Structure, cell: Floats) -> tuple[Structure, str | None] | None:
    """The molecules whole, and how their images touch them, if they do.

    None if the cell is not a real one.
    """
    edges = cell[np.linalg.norm(cell, axis=1) > 0]
    if not len(edges) or np.linalg.svd(edges, compute_uv=False).min() < _SMALLEST_CELL / 2:
        return None
    if np.linalg.norm(edges, axis=1).min() < _SMALLEST_CELL or (
        not (flawed := find_flaw(structure)) and _is_snug(structure, edges)
    ):
        return None
    homes = np.floor(structure.positions @ np.linalg.pinv(edges)).astype(int)
    if find_heap(Structure(structure.elements, structure.positions - homes @ edges)):
        return None  # It holds many times what fits, as the unit cell of a supercell does.
    first, second, steps, gaps = _neighbours(homes, structure.positions, edges)
    radii = RADII[structure.numbers]
    bonded = gaps < radii[first] + radii[second] + BOND_SLACK
    if not flawed and steps[bonded].any():
        return None  # Sound molecules would run into their images, so the cell only frames them.
    shifts = _shifts(len(radii), first[bonded], second[bonded], steps[bonded])
    across = abs(steps + shifts[first] - shifts[second]).sum(axis=1) > 0

    def closest(chosen: np.ndarray) -> str:
        pair = np.flatnonzero(chosen)[gaps[chosen].argmin()]
        one, other = structure.label(first[pair]), structure.label(second[pair])
        return f"{one} is {gaps[pair]:.2f} Å from an image of {other}"

    if (bonded & across).any():
        if flawed and gaps.min() < 0.7:
            raise InputError("structure", flawed.message)
        raise InputError(
            "structure",
            f"a chain is bonded through the periodic cell, and has no end: {closest(bonded & across)}; "
            "cut a piece out, and cap it with hydrogens",
        )
    whole = Structure(structure.elements, structure.positions + shifts @ edges, residues=structure.residues)
    return whole, closest(across) if across.any() else None


def _is_snug(structure: Structure, edges: Floats) -> bool:
    """Whether the cell is the atoms' bounding box."""
    return edges.shape == (3, 3) and np.allclose(
        edges, np.diag(np.ptp(structure.positions, axis=0)), atol=_SNUG
    )


def _neighbours(homes: Ints, positions: Floats, edges: Floats) -> tuple[Ints, Ints, Ints, Floats]:
    """Pairs that touch, both ways round: two atoms, the cells [pairs, edges] to move the second, and the
    gap. `homes` [atoms, edges] are the cells in which the atoms lie."""
    inverse = np.linalg.pinv(edges)
    wrapped, moves = positions - homes @ edges, np.array(list(product((-1, 0, 1), repeat=len(edges))))
    near = abs(wrapped @ inverse + moves[:, None] - 0.5) < 0.5 + TOUCHING * np.linalg.norm(inverse, axis=0)
    move, atom = np.nonzero(near.all(axis=2))
    found = KDTree(wrapped).sparse_distance_matrix(
        KDTree(wrapped[atom] + moves[move] @ edges), TOUCHING, output_type="ndarray"
    )
    first, second = found["i"], atom[found["j"]]
    steps = moves[move[found["j"]]] + homes[first] - homes[second]
    other = (first != second) | steps.any(axis=1)
    return first[other], second[other], steps[other], found["v"][other]


def _shifts(count: int, first: Ints, second: Ints, steps: Ints) -> Ints:
    """[atoms, edges]: the cells by which to move each, so that it joins the first atom of its molecule."""
    roots = np.unique(connected(count, np.column_stack([first, second])), return_index=True)[1]
    ends = np.append(first, np.full_like(roots, count)), np.append(second, roots)
    order, parents = breadth_first_order(coo_array((np.ones(len(ends[0])), ends), (count + 1,) * 2), count)
    shifts, to_parent = np.zeros((count + 1, steps.shape[1]), int), parents[second] == first
    shifts[second[to_parent]] = steps[to_parent]
    for atom in order[1:] if shifts.any() else ():
        shifts[atom] += shifts[parents[atom]]
    return shifts[:count]
