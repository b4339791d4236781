"""What one reference says about the operator, as weighted elements of F between its own orbitals.

An element between a filled and an empty orbital, over their gap, is D's error to first order. The others
count for less, and keep the levels in place. The potential far outside fixes what a longer chain would feel.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from pyscf import gto, lib
from pyscf.data.nist import BOHR
from scipy.spatial import KDTree

from polyrdm.flexible.shared import Shared
from polyrdm.flexible.sources import CARRIER, integrals, learned_shells, source_molecule
from polyrdm.flexible.terms import to_spherical
from polyrdm.level import Level
from polyrdm.level.molecule import molecule
from polyrdm.sparse.natural_orbitals import diagonalised, orthonormal_basis
from polyrdm.structure import Structure
from polyrdm.types import Floats, Ints

_OTHER, _EDGE, _OUTSIDE = 0.1, 1.0, 0.4
_EMPTY_ELEMENTS, _POINTS = 6, 100
"""The first is for each orbital."""


@dataclass(frozen=True, eq=False)
class Equations:
    """The rows are the `elements` of Cᵀ F C, flat and times `weights`, and then the potential outside.

    `orbitals` C [m, levels] overlap with the spherical functions by `projections`, and `gaps` is [filled,
    empty]. `potentials` [amplitudes, rows] and `shared` [weights, rows] are what each amplitude adds, and
    each weight that belongs to no pair. `target` [rows] is what they must make.
    """

    orbitals: np.ndarray
    projections: np.ndarray
    elements: Ints
    weights: np.ndarray
    gaps: Floats
    potentials: np.ndarray
    shared: Floats
    target: Floats

    def rows(self, amplitudes: np.ndarray, half: np.ndarray) -> np.ndarray:
        """M is `half` plus its transpose."""
        inner = self.weights * (self.projections.T @ (half + half.T) @ self.projections).take(self.elements)
        rows = amplitudes @ self.potentials
        rows[: len(inner)] += inner
        return np.asarray(rows)

    def slopes(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The transpose of `rows`."""
        matrix, count = np.zeros((self.projections.shape[1],) * 2, rows.dtype), len(self.weights)
        matrix.put(self.elements, self.weights * rows[:count])
        return self.potentials @ rows, self.projections @ (matrix + matrix.T) @ self.projections.T

    def rdm1_error(self, residuals: np.ndarray) -> Floats:
        """[m, m], to first order."""
        matrix, filled = np.zeros((self.projections.shape[1],) * 2), len(self.gaps)
        matrix.put(self.elements, residuals[: len(self.weights)] / self.weights)
        half = (
            2
            * self.orbitals[:, :filled]
            @ (matrix[:filled, filled:] / self.gaps)
            @ self.orbitals[:, filled:].T
        )
        return np.asarray(half + half.T)


def equations(
    structure: Structure, level: Level, fock: Floats, outside: tuple[Floats, Floats], shared: Shared
) -> Equations:
    mol = molecule(structure, level)
    overlap, filled = mol.intor_symmetric("int1e_ovlp"), mol.nelectron // 2
    levels, orbitals = diagonalised(fock, orthonormal_basis(overlap))
    weights, gaps = _weights(levels, orbitals, filled), levels[filled:] - levels[:filled, None]
    elements = np.flatnonzero(weights)
    weights = weights.take(elements)

    def rows(matrices: Iterable[np.ndarray], far: Floats | float = 0, precision: type = float) -> np.ndarray:
        own: np.ndarray = orbitals.astype(precision)
        inner = np.array([(own.T @ matrix @ own).take(elements) for matrix in matrices]) * weights.astype(
            precision
        )
        far = np.broadcast_to(_OUTSIDE * far, (len(inner), len(outside[1])))
        return np.hstack([inner, far], dtype=precision)

    aux, scales = source_molecule(mol, {element: learned_shells(element) for element in structure.species})
    packed, unpacking = integrals(mol, aux).T.astype(np.float32), lib.square_mat_in_trilu_indices(mol.nao)
    far = gto.intor_cross("int2c2e", aux, gto.fakemol_for_charges(outside[0]))
    potentials = (
        rows((row.take(unpacking) for row in packed), far, np.float32) * scales.astype(np.float32)[:, None]
    )
    for start, element in zip(aux.aoslice_by_atom()[:, 2], structure.elements, strict=True):
        spherical = [start + k for momentum, k in learned_shells(element) if momentum == 0 and k != CARRIER]
        potentials[spherical] -= potentials[start + CARRIER]

    fixed, matrices = shared.matrices(structure, level)
    return Equations(
        orbitals.astype(np.float32),
        (to_spherical(structure, level).T @ overlap @ orbitals).astype(np.float32),
        elements,
        weights.astype(np.float32),
        gaps,
        potentials,
        rows(matrices),
        rows([fock - fixed], outside[1])[0],
    )


def potential_outside(mol: gto.Mole, rdm1: Floats) -> tuple[Floats, Floats]:
    """Points [points, xyz] in bohr, 4.5 to 6 Å from the nearest atom, and an electron's energy at each."""
    random, nuclei = np.random.default_rng(0), mol.atom_coords()
    steps = random.normal(size=(30 * _POINTS, 3))
    steps *= (random.uniform(4.5, 6, len(steps)) / BOHR / np.linalg.norm(steps, axis=1))[:, None]
    points = random.choice(nuclei, len(steps)) + steps
    points = points[KDTree(nuclei).query(points)[0] > 4.5 / BOHR][:_POINTS]
    attraction = mol.atom_charges() @ (1 / np.linalg.norm(nuclei[:, None] - points, axis=2))
    return points, np.tensordot(mol.intor("int1e_grids", grids=points, hermi=1), rdm1, 2) - attraction


def _weights(levels: Floats, orbitals: Floats, filled: int) -> Floats:
    """[levels, levels], above the diagonal.

    Of the many elements between empty orbitals, a sample is enough.
    """
    count, soft = len(levels), 1 / np.sqrt(1 + abs(levels))
    weights = _OTHER * np.outer(soft, soft)
    share = min(2 * _EMPTY_ELEMENTS * count / (count - filled) ** 2, 1)
    drawn = np.random.default_rng(0).random((count - filled,) * 2) < share
    weights[filled:, filled:] *= drawn | np.eye(len(drawn), dtype=bool)
    # An orbital with large coefficients moves the elements of D more.
    sizes = np.sqrt(0.6 + 0.1 * (orbitals**2).sum(axis=0))
    weights[:filled, filled:] = sizes[filled:] / (levels[filled:] - levels[:filled, None])
    edges = np.arange(max(filled - 4, 0), min(filled + 3, count))
    weights[edges, edges] = _EDGE
    return np.triu(weights)
