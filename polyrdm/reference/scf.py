"""The self-consistent field iteration."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from polyrdm.reference.iteration import Diis, Log, not_converged
from polyrdm.reference.mean_field import MeanField
from polyrdm.sparse.natural_orbitals import diagonalised, natural_orbitals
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
    filled: int

    @property
    def gradient(self) -> Floats:
        """[empty, filled]: the elements of F that are zero at convergence."""
        return np.asarray(self.orbitals[:, self.filled :].T @ self.fock @ self.orbitals[:, : self.filled])

    @property
    def gaps(self) -> Floats:
        """[empty, filled]: the differences of their levels."""
        return np.asarray(self.levels[self.filled :, None] - self.levels[: self.filled])


def nearest_solution(field: MeanField, rdm1: Floats) -> Solution:
    """Any D as if it were converged: its energy, its F, and the levels of its fullest natural orbitals."""
    energy, fock = field.exact(rdm1)
    orbitals = natural_orbitals(rdm1, field.overlap, field.basis)[1][:, ::-1]
    return Solution(energy, 0, rdm1, fock, *_canonical(fock, orbitals, field.filled), field.filled)


def converge(field: MeanField, orbitals: Floats, log: Log, warm: bool = True) -> Solution:
    """Iterate on the field's rough Fock matrix plus a correction, which is renewed as the gradient falls.

    It starts from the first of `orbitals`, [m, levels]. `warm` says that they are likely to be good.
    """
    basis, filled = field.basis, field.filled
    dual = field.overlap @ basis

    def commutator(fock: Floats, rdm1: Floats) -> Floats:
        product = (basis.T @ fock @ basis) @ (dual.T @ rdm1 @ dual)
        return np.asarray((product - product.T) / np.sqrt(2))

    history: deque[tuple[Floats, Floats]] = deque(maxlen=DIIS_SPACE)
    diis, correction = Diis(DIIS_SPACE), np.zeros_like(field.overlap)
    # A good guess is nearer the answer than the coarse grid is, so it is corrected at once.
    renew_below = np.inf if warm else _FIRST_RENEWAL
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
                return Solution(
                    energy + shift, cycle, rdm1, fock, *_canonical(fock, orbitals, filled), filled
                )
            renew_below = max(_RENEWAL_RATIO * gradient, TOLERANCE)
            # Earlier cycles stay useful once they are given the new correction.
            diis = Diis(DIIS_SPACE)
            for old, density in history:
                diis.mix(old + correction, commutator(old + correction, density))
        log(f"SCF cycle {cycle}: gradient {gradient:.2e}")
        history.append((rough, rdm1))
        mixed = diis.mix(rough + correction, commutator(rough + correction, rdm1))
        orbitals = diagonalised(mixed, basis)[1]
    raise not_converged("SCF", MAX_CYCLES, float(gradient), TOLERANCE)


def _canonical(fock: Floats, orbitals: Floats, filled: int) -> tuple[Floats, Floats]:
    """Filled and empty orbitals are diagonalised apart, so that they still make exactly the same D."""
    (low, occupied), (high, virtual) = (diagonalised(fock, part) for part in np.hsplit(orbitals, [filled]))
    return np.concatenate([low, high]), np.hstack([occupied, virtual])
