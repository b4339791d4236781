"""The energy of the density matrices, and its expected error."""

from typing import Any

import numpy as np

from polyrdm.reference.energy import cumulant_energy
from polyrdm.reference.mean_field import mean_field
from polyrdm.reference.scf import nearest_solution
from polyrdm.result import Result

_ROUNDING = 2e-12
"""As a share of the energy: what screening the integrals and the grid leaves uncertain."""


def energy(result: Result) -> dict[str, Any]:
    """At DFT and HF, the error is read off the Fock matrix: it is the way down to convergence."""
    field, rdm1 = mean_field(result.molecule(), result.level), result.rdm1.dense()
    if result.cumulant is not None:
        return {
            "energy": with_dropped_blocks(
                result, field.exact(rdm1)[0] + cumulant_energy(field, result.cumulant)
            )
        }
    found = nearest_solution(field, rdm1)
    filled = found.orbitals[:, : found.filled]
    impure = abs(np.vdot(found.fock, rdm1 - 2 * filled @ filled.T))
    # Exact exchange widens the gaps by an attraction that the relaxing orbitals win back.
    softened = found.gaps - 0.7 * field.exact_exchange * found.gaps.min()
    unconverged = 2 * np.sum(found.gradient**2 / abs(softened))
    return {
        "energy": found.energy,
        "energy_rmse": float(impure + unconverged + _ROUNDING * abs(found.energy)),
    }


def with_dropped_blocks(result: Result, energy: float) -> float:
    """The total, from that of the stored matrices. A reference that was cut short still knows its own."""
    assert result.cumulant is not None
    layout, known = result.cumulant.layout, result.summary.get("energy")
    is_cut = np.ptp(layout.places, axis=1).max() < len(layout.sizes) - 1
    return known if is_cut and isinstance(known, float) else energy


def outermost_energy(result: Result) -> float:
    """That of the cumulant's farthest blocks, which stands for that of all beyond.

    They are those of the longest range that the whole chain has, and any of a longer one at its ends.
    """
    cumulant = result.cumulant
    assert cumulant is not None
    field, places = mean_field(result.molecule(), result.level), cumulant.layout.places
    steps, count = np.ptp(places, axis=1), len(cumulant.layout.sizes)
    ranges = np.unique(steps)
    complete = [step for step in ranges if len(set(places[steps == step, 0])) == count - step]
    outermost = ranges[ranges >= max(complete)]
    return sum(abs(cumulant_energy(field, cumulant.only(steps == step))) for step in outermost)
