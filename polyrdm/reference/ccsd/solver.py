"""Solving for the amplitudes and the multipliers, and differentiating their Lagrangian."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from polyrdm.reference.ccsd.adjoint import Pullback, Tensor
from polyrdm.reference.ccsd.equations import equations
from polyrdm.reference.ccsd.integrals import Integrals
from polyrdm.reference.iteration import Diis, Log, not_converged

MAX_ITERATIONS = 60
TOLERANCE, _LEAST_ORBITALS = 4e-7, 8
"""The length of the last step, for each occupied orbital. The energy's error is of second order in it."""
DIIS_SPACE = 6

Amplitudes = tuple[np.ndarray, np.ndarray]
"""Singles [i, a] and doubles [i, a, j, b]."""


@dataclass(frozen=True)
class Derivatives:
    """The correlation part of the Lagrangian's derivatives, in the active orbitals.

    `fock` is [p, q], and `repulsion` is by (kq|rs) as [k, q, r, s]. That by (pc|qd) is half the sum over
    i and j of `ladder` [i, j, p, q] times `tau` [i, j, c, d].
    """

    fock: np.ndarray
    repulsion: np.ndarray
    ladder: np.ndarray
    tau: np.ndarray


def amplitudes(g: Integrals, log: Log) -> tuple[Tensor, Tensor]:
    def residuals(t1: np.ndarray, t2: np.ndarray) -> Amplitudes:
        result = equations(g, Tensor(t1), Tensor(t2))
        return result.singles.value, result.doubles.value

    t1, t2 = _iterate(
        "amplitudes", residuals, (0 * g.gaps, -g.ovov.value / np.add.outer(g.gaps, g.gaps)), g, log
    )
    return Tensor(t1), Tensor(t2)


def solve(g: Integrals, log: Log) -> tuple[float, Callable[[], Derivatives]]:
    """The correlation energy in hartree, and its derivatives, to be called once `g` has been let go."""
    t1, t2 = amplitudes(g, log)
    solution = equations(g, t1, t2)
    outputs, one = (solution.energy, solution.singles, solution.doubles), np.array(1.0)
    by_amplitudes = Pullback(outputs, (t1.node, t2.node))

    def slopes(l1: np.ndarray, l2: np.ndarray) -> Amplitudes:
        singles, doubles = by_amplitudes(one, l1, l2)
        return singles, (doubles + doubles.transpose(2, 3, 0, 1)) / 2

    l1, l2 = _iterate(
        "lambda equations", slopes, (2 * t1.value, 2 * t2.value - t2.value.transpose(0, 3, 2, 1)), g, log
    )
    remainder = np.vdot(l1, solution.singles.value) + np.vdot(l2, solution.doubles.value)
    by_integrals, tau = Pullback(outputs, (g.fock.node, g.source, solution.ladder)), solution.tau

    def derivatives() -> Derivatives:
        fock, repulsion, ladder = by_integrals(one, l1, l2)
        return Derivatives(fock, repulsion, ladder, tau)

    return float(solution.energy.value) + float(remainder), derivatives


def _iterate(
    name: str,
    residuals: Callable[[np.ndarray, np.ndarray], Amplitudes],
    guess: Amplitudes,
    g: Integrals,
    log: Log,
) -> Amplitudes:
    """The root of `residuals`, whose Jacobian is nearly the orbital energy differences."""
    gaps, sectors = g.gaps, g.sectors
    starts = np.cumsum([gaps.size, *np.square(sectors.sizes)])[:-1]

    def joined(singles: np.ndarray, doubles: np.ndarray) -> np.ndarray:
        return np.concatenate([singles, *sectors.split(doubles)], axis=None)

    def split(vector: np.ndarray) -> Amplitudes:
        singles, *blocks = np.split(vector, starts)
        return singles.reshape(gaps.shape), sectors.join(blocks)

    vector, differences = joined(*guess), joined(gaps, np.add.outer(gaps, gaps))
    del guess
    diis, tolerance = Diis(DIIS_SPACE), TOLERANCE * max(len(gaps), _LEAST_ORBITALS)
    for iteration in range(1, MAX_ITERATIONS + 1):
        step = joined(*residuals(*split(vector))) / differences
        length = float(np.linalg.norm(step))
        log(f"CCSD {name}, iteration {iteration}: step {length:.2e}")
        if not length < 1e3:
            break
        vector = diis.mix(vector - step, step) if length else vector
        if length < tolerance:
            return split(vector)
    raise not_converged(f"CCSD {name}", iteration, length, tolerance)
