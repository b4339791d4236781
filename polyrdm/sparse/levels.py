"""The solutions of F C = S C e near the gap, and how all of them are spread."""

from typing import NamedTuple

import numpy as np

from polyrdm.sparse.natural_orbitals import diagonalised, orthonormal_basis
from polyrdm.types import Floats, Ints

NEAR_GAP = 5
"""How many levels of each side are given."""


class Side(NamedTuple):
    """The filled levels or the empty ones. `energies` [n] start at the gap, and `populations` [rows, n] are
    Mulliken's. All levels together are `weights` [groups of rows, k] at `nodes` [k]."""

    energies: Floats
    populations: Floats
    nodes: Floats
    weights: Floats


def exact_sides(fock: Floats, overlap: Floats, filled: int, groups: Ints) -> tuple[Side, Side]:
    """`groups` [rows] numbers the group of each row."""
    energies, orbitals = diagonalised(fock, orthonormal_basis(overlap))
    populations = orbitals * (overlap @ orbitals)
    weights = (np.arange(groups.max() + 1)[:, None] == groups) @ populations
    below, above = (
        Side(energies[own[:NEAR_GAP]], populations[:, own[:NEAR_GAP]], energies[own], weights[:, own])
        for own in (np.arange(filled)[::-1], np.arange(filled, len(energies)))
    )
    return below, above
