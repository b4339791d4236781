"""Functions of a dense 1-RDM's natural occupations. Matrices are [m, m] in the atomic-orbital basis."""

import numpy as np

from polyrdm.types import Floats

DEPENDENT = 1e-6
"""Eigenvectors of the overlap below this are left out of every calculation, as in PySCF."""


def orthonormal_basis(overlap: Floats) -> Floats:
    """[m, k] by column: the space in which orbitals are sought. k < m if functions are nearly dependent."""
    values, vectors = np.linalg.eigh(overlap)
    return np.asarray(vectors[:, values > DEPENDENT] / np.sqrt(values[values > DEPENDENT]))


def diagonalised(matrix: Floats, basis: Floats) -> tuple[Floats, Floats]:
    """Eigenvalues, rising, and eigenvectors within the span of the orthonormal columns of `basis`."""
    values, vectors = np.linalg.eigh(basis.T @ matrix @ basis)
    return values, basis @ vectors


def natural_orbitals(rdm1: Floats, overlap: Floats, basis: Floats | None = None) -> tuple[Floats, Floats]:
    """Occupations n [k], rising, and orbitals C [m, k] by column, such that D = C n C^T."""
    basis = _quickest_basis(overlap) if basis is None else basis
    dual = overlap @ basis  # Formed first, it spares the product the large numbers of a dependent basis.
    occupations, vectors = np.linalg.eigh(dual.T @ rdm1 @ dual)
    return occupations, basis @ vectors


def _quickest_basis(overlap: Floats) -> Floats:
    """The same space as `orthonormal_basis`, which needs no eigenvectors if it leaves nothing out."""
    try:
        np.linalg.cholesky(overlap - DEPENDENT * np.eye(len(overlap)))
    except np.linalg.LinAlgError:
        return orthonormal_basis(overlap)
    return np.linalg.inv(np.linalg.cholesky(overlap)).T


def nearest_idempotent(rdm1: Floats, overlap: Floats) -> Floats:
    occupations, orbitals = natural_orbitals(rdm1, overlap)
    occupied = orbitals[:, occupations > 1]
    return 2 * occupied @ occupied.T


def with_physical_occupations(rdm1: Floats, overlap: Floats) -> Floats:
    """The nearest matrix whose occupations lie in [0, 2]."""
    occupations, orbitals = natural_orbitals(rdm1, overlap)
    return np.asarray(rdm1 + (orbitals * (occupations.clip(0, 2) - occupations)) @ orbitals.T)
