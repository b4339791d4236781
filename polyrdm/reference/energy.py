"""The energy and the Fock matrix of given density matrices."""

from collections.abc import Iterator

import numpy as np

from polyrdm.level import Level
from polyrdm.level.molecule import molecule
from polyrdm.reference.mean_field import MeanField, mean_field
from polyrdm.sparse import BlockSparse, Place, images
from polyrdm.structure import Structure
from polyrdm.types import Floats


def rdm_energy(
    structure: Structure, level: Level, rdm1: Floats, cumulant: BlockSparse | None = None
) -> float:
    """In hartree: the level's DFT or HF energy of D, plus half the sum of (pq|rs) L[pqrs].

    `rdm1` is any symmetric [m, m] in the atomic-orbital basis; it need not be idempotent.
    """
    field = mean_field(molecule(structure, level), level)
    return field.exact(rdm1)[0] + (0 if cumulant is None else cumulant_energy(field, cumulant))


def fock_matrix(structure: Structure, level: Level, rdm1: Floats) -> Floats:
    """The Kohn-Sham or Fock matrix of `rdm1`, [m, m] in hartree in the atomic-orbital basis."""
    return mean_field(molecule(structure, level), level).fock(rdm1)


def cumulant_energy(field: MeanField, cumulant: BlockSparse) -> float:
    return sum(energy for _, energy in cumulant_energies(field, cumulant))


def cumulant_energies(field: MeanField, cumulant: BlockSparse) -> Iterator[tuple[Place, float]]:
    """Of each place with its images. (ab|cd) and (ab|dc) have the same integrals, so they come as one."""
    layout = cumulant.layout
    for place in layout.index:
        block, twin = cumulant.block(place), _twin(place)
        if (stored := min(images(twin))) != place and stored in layout.index:
            if stored < place:
                continue
            block = block + cumulant.block(twin).swapaxes(2, 3)
        summed = np.einsum("pqrs,pqrs", block, field.repulsion_block(*layout.slices(place)))
        yield place, float(len(images(place)) * summed / 2)


def _twin(place: Place) -> Place:
    a, b, c, d = place
    return a, b, d, c
