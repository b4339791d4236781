"""The stable closed-shell state. An SCF stops at any stationary point, so a doubtful one is examined."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from pyscf import lib
from scipy.linalg import svdvals

from polyrdm.errors import CalculationError
from polyrdm.reference.iteration import Log
from polyrdm.reference.mean_field import MeanField
from polyrdm.reference.scf import Solution, converge
from polyrdm.sparse.natural_orbitals import diagonalised, natural_orbitals
from polyrdm.types import Floats

LEAST_GAP = 0.02
"""Hartree: half an electronvolt."""
# The signs of doubt. Exact exchange widens every gap, but not that of the free atoms' Fock matrix.
_SMALL_FIRST_GAP, _SMALL_GAP, _GAP_OF_EXCHANGE = 0.08, 0.07, 0.25
_DEGENERATE_FIRST_GAP, _LITTLE_EXCHANGE = 0.03, 0.25
_SLOW_CYCLES, _LEAST_LIKENESS = 25, 0.9
_FLAT = 1e-4
_MOST_DESCENTS = 6
_STEP = 1e-4

Solver = Callable[[MeanField, Floats, Log, bool], Solution]


def ground_state(field: MeanField, guess: Floats | None, log: Log, solve: Solver = converge) -> Solution:
    """`guess`, a D [m, m], can save time but cannot raise the answer."""
    warm = None
    if guess is not None:
        with suppress(CalculationError):
            start = natural_orbitals(guess, field.overlap, field.basis)[1][:, ::-1]
            warm = solve(field, start, log, True)
            if _beyond_doubt(field, warm, start) and not _hides_small_gap(field):
                return warm
        log("The guess led to a doubtful state; starting again from atomic densities")
    first_gap, start = _free_atoms(field)
    solution = solve(field, start, log, False)
    if warm is None and first_gap > _SMALL_FIRST_GAP and _beyond_doubt(field, solution, start):
        return solution
    solution = _descended(field, solution, log, solve)
    if warm is not None and warm.energy < solution.energy - 1e-6:
        solution = _descended(field, warm, log, solve)
    _check_gapped(field, solution, first_gap)
    return solution


def check_ground_state(field: MeanField, solution: Solution) -> None:
    """For a solution that was found elsewhere."""
    if _has_small_gap(field, solution) or _hides_small_gap(field):
        _check_gapped(field, solution, _free_atoms(field)[0])
        if _downhill(field, solution) is not None:
            raise CalculationError("this state is a saddle point: another closed shell lies below it")


def _has_small_gap(field: MeanField, solution: Solution) -> bool:
    return _gap(field, solution.levels) < _SMALL_GAP + _GAP_OF_EXCHANGE * field.exact_exchange


def _hides_small_gap(field: MeanField) -> bool:
    """Much exact exchange can open a wide gap between two degenerate orbitals of a small molecule."""
    return field.exact_exchange > _LITTLE_EXCHANGE and _free_atoms(field)[0] < _SMALL_FIRST_GAP


def _free_atoms(field: MeanField) -> tuple[float, Floats]:
    """The gap and the orbitals [m, levels] of the Fock matrix of the free atoms' densities."""
    levels, orbitals = diagonalised(field.evaluate(np.asarray(field.solver.get_init_guess()))[1], field.basis)
    return _gap(field, levels), orbitals


def _check_gapped(field: MeanField, solution: Solution, first_gap: float) -> None:
    """A half-filled level, as in O2 or two radicals, has no gap among the free atoms' levels. The SCF opens
    one by the electrons' repulsion alone, which an imaginary rotation of the orbitals does not feel."""

    def response(filled: Floats, change: Floats) -> Floats:
        return 2 * field.imaginary_response(change, filled)

    gap = _gap(field, solution.levels)
    if first_gap < _DEGENERATE_FIRST_GAP:
        gap = min(gap, _softest_mode(field, solution, response)[0])
    if gap < LEAST_GAP:
        raise CalculationError(
            f"this is not a gapped singlet: its frontier orbitals are degenerate (the gap is {gap:.4f} Eh "
            "without their repulsion), as in a triplet, a diradical, a broken bond or a metal"
        )


def _downhill(field: MeanField, solution: Solution) -> Floats | None:
    """Orbitals [m, levels] on a way down from the solution, or None if it is a minimum."""
    rough = field.evaluate(solution.rdm1)[1]

    def response(filled: Floats, change: Floats) -> Floats:
        moved = filled + _STEP * change
        return (field.evaluate(2 * moved @ moved.T)[1] - rough) / _STEP

    curvature, mode = _softest_mode(field, solution, response)
    if curvature > -_FLAT:
        return None
    generator = np.pad(mode, ((field.filled, 0), (0, len(mode))))
    return np.asarray(solution.orbitals @ lib.expm(0.4 * (generator - generator.T)))


def _gap(field: MeanField, levels: Floats) -> float:
    return float(levels[field.filled] - levels[field.filled - 1])


def _beyond_doubt(field: MeanField, solution: Solution, start: Floats) -> bool:
    likeness = svdvals(start[:, : field.filled].T @ field.overlap @ solution.orbitals[:, : field.filled])
    odd = solution.cycles > _SLOW_CYCLES or likeness.min() < _LEAST_LIKENESS
    return not (odd or _has_small_gap(field, solution))


def _descended(field: MeanField, solution: Solution, log: Log, solve: Solver) -> Solution:
    """Pulay's iteration would climb back to a saddle point, so Newton's method leads the way down."""
    for _ in range(_MOST_DESCENTS):
        if (orbitals := _downhill(field, solution)) is None:
            log("The state is stable")
            return solution
        log(f"The state at {solution.energy:.9f} is a saddle point; descending")
        newton = field.solver.newton()
        newton.kernel(orbitals, 2.0 * (np.arange(orbitals.shape[1]) < field.filled))
        solution = solve(field, np.asarray(newton.mo_coeff), log, True)
    raise CalculationError(
        "no stable closed-shell state was found: each is a saddle point, as in a diradical or a metal"
    )


def _softest_mode(
    field: MeanField, solution: Solution, response: Callable[[Floats, Floats], Floats]
) -> tuple[float, Floats]:
    """The orbital Hessian's lowest eigenvalue, in hartree, and its rotation [empty, filled].

    `response` gives the change of F from the filled orbitals and their change, both [m, filled].
    """
    filled, empty = np.hsplit(solution.orbitals, [field.filled])
    gaps = solution.gaps.ravel()

    def hessian(rotation: Floats) -> Floats:
        change = empty @ rotation.reshape(-1, field.filled)
        return np.asarray(gaps * rotation + (empty.T @ response(filled, change) @ filled).ravel())

    # A random start holds every symmetry, and its weights favour the frontier.
    start = np.random.default_rng(0).uniform(0.5, 1.5, len(gaps)) / (gaps - gaps.min() + 0.05) ** 2
    value, vector = lib.davidson(
        hessian, start / np.linalg.norm(start), gaps, tol=1e-6, max_space=30, verbose=0
    )
    return float(value), vector.reshape(-1, field.filled)
