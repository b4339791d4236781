"""The self-consistent field iteration."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from polyrdm.reference.iteration import Diis, Log, not_converged
from polyrdm.reference.mean_field import MeanField
from polyrdm.types import Floats

MAX_CYCLES = 80
TOLERANCE = 1e-6
"""The length of the orbital gradient, which leaves each element of D within about 1e-7."""
DIIS_SPACE = 10
# The correction is first made near the coarse grid's own error, then whenever the gradient falls 50-fold.
_FIRST_RENEWAL, _RENEWAL_RATIO = 0.03, 0.02


@dataclass(frozen=True, eq=False)
class Solution:
    """`rdm1`, `fock` [m, m] and `orbitals` [m, levels] are in the atomic-orbital basis. Units are atomic."""

    energy: float
    cycles: int
    rdm1: Floats
    fock: Floats
    levels: Floats
    orbitals: Floats


def converge(field: MeanField, guess: Floats | None, log: Log) -> Solution:
    """Iterate on the field's rough Fock matrix plus a correction, which is renewed as the gradient falls."""
    basis, filled = field.solver.check_linear_dependency(field.overlap), field.mol.nelectron // 2

    def commutator(fock: Floats, rdm1: Floats) -> Floats:
        product = basis.T @ fock @ rdm1 @ field.overlap @ basis
        return np.asarray((product - product.T) / np.sqrt(2))

    if guess is None:
        orbitals = _diagonalise(field.evaluate(np.asarray(field.solver.get_init_guess()))[1], basis)[1]
    else:
        # The guess's natural orbitals, fullest first.
        orbitals = _diagonalise(-field.overlap @ guess @ field.overlap, basis)[1]
    history: deque[tuple[Floats, Floats]] = deque(maxlen=DIIS_SPACE)
    diis, correction = Diis(DIIS_SPACE), np.zeros_like(field.overlap)
    # A good guess is nearer the answer than the coarse grid is, so it is corrected at once.
    renew_below = _FIRST_RENEWAL if guess is None else np.inf
    for cycle in range(1, MAX_CYCLES + 1):
        rdm1 = 2 * orbitals[:, :filled] @ orbitals[:, :filled].T
        energy, rough = field.evaluate(rdm1)
        gradient = np.linalg.norm(commutator(rough + correction, rdm1))
        if gradient < renew_below:
            shift, correction = field.refine(rdm1)
            gradient = np.linalg.norm(commutator(rough + correction, rdm1))
            if gradient < TOLERANCE:
                log(f"SCF converged in cycle {cycle}: gradient {gradient:.2e}, energy {energy + shift:.9f}")
                fock = rough + correction
                return Solution(energy + shift, cycle, rdm1, fock, *_canonical(fock, orbitals, filled))
            renew_below = max(_RENEWAL_RATIO * gradient, TOLERANCE)
            # Earlier cycles stay useful once they are given the new correction.
            diis = Diis(DIIS_SPACE)
            for old, density in history:
                diis.mix(old + correction, commutator(old + correction, density))
        log(f"SCF cycle {cycle}: gradient {gradient:.2e}")
        history.append((rough, rdm1))
        mixed = diis.mix(rough + correction, commutator(rough + correction, rdm1))
        orbitals = _diagonalise(mixed, basis)[1]
    raise not_converged("SCF", MAX_CYCLES, float(gradient), TOLERANCE)


def _diagonalise(matrix: Floats, basis: Floats) -> tuple[Floats, Floats]:
    """Eigenvalues, rising, and eigenvectors within the span of the orthonormal columns of `basis`."""
    values, vectors = np.linalg.eigh(basis.T @ matrix @ basis)
    return values, basis @ vectors


def _canonical(fock: Floats, orbitals: Floats, filled: int) -> tuple[Floats, Floats]:
    """Filled and empty orbitals are diagonalised apart, so that they still make exactly the same D."""
    (low, occupied), (high, virtual) = (_diagonalise(fock, part) for part in np.hsplit(orbitals, [filled]))
    return np.concatenate([low, high]), np.hstack([occupied, virtual])
