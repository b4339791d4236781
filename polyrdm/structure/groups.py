"""What the bonds alone say of a structure's chemistry, with no bond orders."""

import numpy as np

from polyrdm.structure.atoms import Structure
from polyrdm.structure.space import connected
from polyrdm.types import Ints

_SATURATED = np.zeros(120, int)
_SATURATED[[6, 7, 8, 14, 15, 16, 34]] = 4, 3, 2, 4, 3, 2, 2
"""By atomic number: the neighbours of an atom with single bonds alone."""
_LARGEST_RING = 8


def degrees(structure: Structure) -> Ints:
    return np.bincount(structure.bonds.ravel(), minlength=len(structure.numbers))


def unsaturated(structure: Structure) -> np.ndarray:
    """[atoms]: those with a multiple or an aromatic bond."""
    return np.asarray(degrees(structure) < _SATURATED[structure.numbers])


def longest_conjugation(structure: Structure) -> Ints:
    """The atoms of the largest connected set of unsaturated ones."""
    bonds, atoms = structure.bonds, unsaturated(structure)
    sets = connected(len(atoms), bonds[atoms[bonds].all(axis=1)])
    return np.flatnonzero(atoms & (sets == np.bincount(sets, atoms).argmax()))


def neighbours(structure: Structure) -> list[list[int]]:
    found: list[list[int]] = [[] for _ in structure.numbers]
    for a, b in structure.bonds.tolist():
        found[a].append(b)
        found[b].append(a)
    return found


def in_small_ring(around: list[list[int]], a: int, b: int) -> bool:
    """Of a bond. A ring polymer or a network is not small."""
    seen, front = {a}, set(around[a]) - {b}
    for _ in range(_LARGEST_RING - 2):
        seen |= front
        if b in (front := {other for atom in front for other in around[atom]} - seen):
            return True
    return False


def equivalent_atoms(structure: Structure) -> Ints:
    """[atoms]: equal numbers for those whose surroundings are the same as far as four bonds away."""
    around, kinds = neighbours(structure), structure.numbers.tolist()
    for _ in range(4):
        known: dict[tuple[int, ...], int] = {}
        keys = [
            (kinds[atom], *sorted(kinds[other] for other in others)) for atom, others in enumerate(around)
        ]
        kinds = [known.setdefault(key, len(known)) for key in keys]
    return np.array(kinds)
