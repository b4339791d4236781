"""Functions of a dense 1-RDM's natural occupations. Matrices are [m, m] in the atomic-orbital basis."""

import numpy as np
from scipy import linalg

from polyrdm.types import Floats


def natural_orbitals(rdm1: Floats, overlap: Floats) -> tuple[Floats, Floats]:
    """Occupations n [m], rising, and orbitals C [m, m] by column, such that D = C n C^T."""
    occupations, orbitals = linalg.eigh(overlap @ rdm1 @ overlap, overlap)
    return occupations, orbitals


def nearest_idempotent(rdm1: Floats, overlap: Floats) -> Floats:
    occupations, orbitals = natural_orbitals(rdm1, overlap)
    occupied = orbitals[:, occupations > 1]
    return 2 * occupied @ occupied.T


def with_physical_occupations(rdm1: Floats, overlap: Floats) -> Floats:
    """The nearest matrix whose occupations lie in [0, 2]."""
    occupations, orbitals = natural_orbitals(rdm1, overlap)
    return np.asarray(rdm1 + (orbitals * (occupations.clip(0, 2) - occupations)) @ orbitals.T)
