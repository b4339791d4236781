"""Other conformations of a fragment, as simulations with any force field would visit them."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from numpy.random import Generator
from rdkit import Chem
from scipy.sparse import csr_array
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.transform import Rotation

from polyrdm.structure import Structure
from polyrdm.structure.atoms import side_by_side
from polyrdm.structure.checks import find_flaw
from polyrdm.structure.force_field import ForceField, lewis_structure
from polyrdm.structure.space import connected
from polyrdm.types import Floats, Ints

_STEPS, _MELT_STEPS = 600, 1000
_RATTLE = 0.015
"""Ångström."""
_TENSION = 6.0
"""kcal/mol/Å. It holds two atoms as close as heat ever brings them."""


def rattled(fragment: Structure, random: Generator) -> Structure:
    """Near to its own geometry."""
    return _moved(fragment, fragment.positions + random.normal(0, _RATTLE, fragment.positions.shape))


def shaken(fragment: Structure, random: Generator) -> Structure:
    """At any temperature, with bonds of any force field's lengths. Pieces in contact are kept so."""
    field = ForceField(lewis_structure(fragment), fragment.positions, universal=random.random() < 0.2)
    positions, pull = fragment.positions, random.uniform(0.1, 0.4)
    if not connected(len(positions), fragment.bonds).any():
        positions, pull = (
            next(field.twisted(positions, 1000, 6, random)),
            float(random.choice([0, 0, 0.1, 0.2])),
        )
    scatter = field.scattered(float(random.choice([0, 0.015, 0.03])), random)
    ties, kelvin = _ties(fragment, int(random.integers(2)), random), random.uniform(200, 650)
    return _moved(
        fragment,
        field.heated(positions, kelvin, _STEPS, random, lambda at: scatter(at) + _pulled(at, pull, ties)),
    )


def warmed(fragment: Structure, random: Generator) -> Structure:
    """An ordinary conformation at room temperature."""
    field = ForceField(lewis_structure(fragment), fragment.positions)
    positions = next(field.twisted(fragment.positions, 500, 10, random))
    return _moved(fragment, field.heated(positions, 300, 2 * _STEPS, random, lambda at: _pulled(at, 0.02)))


def melted(fragments: Sequence[Structure], random: Generator) -> Structure:
    """Up to eight, hot and pressed together. They touch as closely as a large melt's atoms ever do."""
    corners = np.array(np.meshgrid(*[[-1, 1]] * 3)).reshape(3, -1).T
    reach = max(np.linalg.norm(each.positions, axis=1).max() for each in fragments) + 1
    apart = side_by_side(fragments)
    positions = np.vstack(
        [
            Rotation.random(rng=random).apply(each.positions.copy()) + reach * corner
            for each, corner in zip(fragments, corners, strict=False)
        ]
    )
    ties = _ties(apart, len(apart.species) ** 2, random)
    field = ForceField(reduce(Chem.CombineMols, map(lewis_structure, fragments)), positions)
    return _moved(
        apart, field.heated(positions, 700, _MELT_STEPS, random, lambda at: _pulled(at, 0.35, ties))
    )


def _ties(structure: Structure, count: int, random: Generator) -> list[Ints]:
    """Pairs of atoms over three bonds apart, each of other elements. Chance seldom joins the rare ones."""
    bonds = csr_array((np.ones(len(structure.bonds)), structure.bonds.T), (len(structure.numbers),) * 2)
    pairs = np.argwhere(np.triu(shortest_path(bonds, directed=False) > 3))
    kinds = np.sort(structure.numbers[pairs]) @ [100, 1]
    return [random.choice(pairs[kinds == kind]) for kind in random.permutation(np.unique(kinds))[:count]]


def _pulled(positions: Floats, stiffness: float, ties: Sequence[Ints] = ()) -> Floats:
    forces = stiffness * (positions.mean(axis=0) - positions)
    for a, b in ties:
        step = positions[b] - positions[a]
        forces[[a, b]] += np.outer([1, -1], _TENSION * step / np.linalg.norm(step))
    return np.asarray(forces)


def _moved(fragment: Structure, positions: Floats) -> Structure:
    """Or else where it was, if a bond would break or form."""
    moved = Structure(fragment.elements, positions)
    is_same = sorted(moved.bonds.tolist()) == sorted(fragment.bonds.tolist())
    return moved if is_same and not find_flaw(moved) else fragment
