"""Moving a molecule, and moving its matrix back, by PySCF's own orbitals."""

import numpy as np
from scipy.spatial.transform import Rotation

from polyrdm.structure import Structure
from polyrdm.structure.space import connected


def moved_back(result, turn, order):
    """D of a structure whose atom i was atom `order[i]` before `turn` [xyz, xyz], as it would have been
    then."""
    mol, hand = result.molecule(), np.sign(np.linalg.det(turn))
    parities = hand ** np.repeat(mol._bas[:, 1], np.diff(mol.ao_loc))
    rotation = mol.ao_rotation_matrix(hand * turn.T) * parities
    orbitals = np.concatenate([np.arange(*mol.aoslice_by_atom()[atom, 2:]) for atom in np.argsort(order)])
    return (rotation.T @ result.rdm1.dense() @ rotation)[np.ix_(orbitals, orbitals)]


def torsion_scan(structure, bond, degrees, count):
    """The structures at so many steps of `degrees` about a bond."""
    kept = structure.bonds[(structure.bonds != sorted(bond)).any(axis=1)]
    sides, (pivot, other) = connected(len(structure.numbers), kept), structure.positions[list(bond)]
    for step in range(count):
        turn = Rotation.from_rotvec(
            step * degrees * (other - pivot) / np.linalg.norm(other - pivot), degrees=True
        )
        turned = pivot + turn.apply(structure.positions - pivot)
        yield Structure(
            structure.elements, np.where((sides == sides[bond[1]])[:, None], turned, structure.positions)
        )


def scrambled(structure, seed, decimals=9):
    """Moved, reordered and, if the seed is odd, mirrored. Also gives the turn and the order."""
    random = np.random.default_rng(seed)
    turn, order = (
        (-1) ** seed * Rotation.random(rng=random).as_matrix(),
        random.permutation(len(structure.numbers)),
    )
    positions = (structure.positions[order] @ turn.T + random.normal(0, 9, 3)).round(decimals)
    return Structure(np.take(structure.elements, order).tolist(), positions), turn, order
