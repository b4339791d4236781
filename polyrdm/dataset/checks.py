"""Whether a dataset is what it says it is, at a small part of the cost of one reference.

Every row is held to the laws, and measured against the others. A row of another level or state stands out
in its energy or its density at the nuclei, so only the most extreme rows need the level's own equations.
"""

from typing import TYPE_CHECKING

import numpy as np
from pyscf import gto

from polyrdm.chain import Chain, check_family
from polyrdm.cost import Cost
from polyrdm.dataset.laws import check_fock, check_matrices, check_virial
from polyrdm.errors import CalculationError, InputError
from polyrdm.level.molecule import molecule
from polyrdm.reference.cost import energy_cost
from polyrdm.reference.energy import cumulant_energy
from polyrdm.reference.mean_field import mean_field
from polyrdm.reference.probe import core_is_converged
from polyrdm.reference.scf import nearest_solution
from polyrdm.reference.stability import check_ground_state
from polyrdm.structure.checks import find_flaw
from polyrdm.types import Floats, Progress

if TYPE_CHECKING:
    from polyrdm.dataset.reading import Dataset

AFFORDABLE = Cost(seconds=30, memory_bytes=4 * 10**9)
"""The most that is spent on recomputing a row against which nothing speaks."""
_SPARE_SECONDS = 1
"""More rows than one are recomputed while that takes no longer than this."""
_GRADIENT_TOLERANCE = 2e-3
# As shares of the energy. Grids and fitting move it by less than the first, and levels by more than the last.
_OTHER_PROGRAM, _SAME_PROGRAM, _OTHER_LEVEL = 5e-6, 2e-7, 1e-4


def verify(dataset: Dataset, progress: Progress, strict: bool) -> None:
    dataset.level.check_computable()
    _check_geometries(dataset)
    densities = np.empty(len(dataset))
    for row in range(len(dataset)):
        mol, rdm1 = molecule(dataset.structure(row), dataset.level), dataset.rdm1(row)
        truncated = dataset.dropped_squares[row] > 0
        check_matrices(row, mol, rdm1, dataset.cumulant(row), truncated, _precision(dataset, row))
        check_fock(row, mol, rdm1, dataset.fock(row))
        densities[row] = _density_at_nuclei(mol, rdm1)
        progress(row + 1, len(dataset))

    residuals, alone = _residuals(dataset, np.column_stack([densities, dataset.energies]))
    (thinnest, lowest), (densest, highest) = residuals.argmin(axis=0), residuals.argmax(axis=0)
    by_energy = [*alone, *np.argsort(-abs(residuals[:, 1]))]
    charges = [dataset.structure(row).numbers ** 2 for row in range(len(dataset))]
    per_charge = dataset.energies / list(map(np.sum, charges))
    for row in (int(per_charge.argmin()), int(per_charge.argmax())):
        check_virial(
            row, molecule(dataset.structure(row), dataset.level), dataset.rdm1(row), dataset.energies[row]
        )

    suspects = [
        row
        for row in dict.fromkeys([thinnest, densest, *alone] if not dataset.level.correlated else [])
        if not core_is_converged(dataset.structure(row), dataset.level, dataset.rdm1(row))
    ]
    if np.ptp(residuals[:, 1]) > _OTHER_LEVEL * abs(dataset.energies).min():
        suspects += [by_energy[len(alone)], lowest, highest]
    cost = row_cost(dataset, by_energy[0])
    if is_affordable(cost) or dataset.level.correlated:
        suspects += by_energy[: max(int(_SPARE_SECONDS / cost.seconds), len(alone), 1)]
    for row in dict.fromkeys([0] * strict + suspects):
        _recompute(dataset, row, _SAME_PROGRAM if strict else _OTHER_PROGRAM)


def _check_geometries(dataset: Dataset) -> None:
    if dataset.family:
        check_family(dataset.family)
        for part in dataset.parts:
            Chain.build(dataset.family, part.sequence).checked(part.geometries, part.field)
    for row in range(0 if dataset.family else len(dataset)):
        if flaw := find_flaw(dataset.structure(row)):
            raise InputError(f"positions[{row}]", flaw.message)


def row_cost(dataset: Dataset, row: int) -> Cost:
    reading = Cost(memory_bytes=dataset.reading_bytes)
    return energy_cost(dataset.structure(row), dataset.level, dataset.cumulant_range) + reading


def is_affordable(cost: Cost) -> bool:
    return cost.seconds < AFFORDABLE.seconds and cost.memory_bytes < AFFORDABLE.memory_bytes


def _precision(dataset: Dataset, row: int) -> float:
    return float(np.finfo(dataset.locate(row)[0].arrays["rdm1_tril"].dtype).eps)


def _density_at_nuclei(mol: gto.Mole, rdm1: Floats) -> float:
    """It depends on the level far more than on the geometry."""
    values = mol.eval_gto("GTOval", mol.atom_coords())
    return float(np.vdot(values @ rdm1, values))


def _residuals(dataset: Dataset, values: Floats) -> tuple[Floats, list[int]]:
    """What is left of `values` [rows, any] after a fit to each row's blocks and strains, and the rows that
    are too unlike the others to be judged so."""
    rows = np.concatenate([part.rows for part in dataset.parts])
    orders = range(1, min(len(dataset) // 4, 4))
    terms, names = [], sorted({name for part in dataset.parts for name in part.sequence})
    for part in dataset.parts:
        first = part.structure
        strains = (
            part.geometries / first.nominal - 1 if isinstance(first, Chain) else np.zeros((len(part), 1))
        )
        counts = [np.full(len(part), part.sequence.count(name)) for name in names]
        terms.append(np.column_stack([*counts, *((strains**order).sum(axis=1) for order in orders)]))
    design = np.vstack(terms)[np.argsort(rows)]
    inverse = np.linalg.pinv(design, rcond=1e-9)
    leverage = np.einsum("rt,tr->r", design, inverse)
    residuals = (values - design @ (inverse @ values)) / np.sqrt((1 - leverage).clip(1e-3))[:, None]
    return residuals, np.flatnonzero(leverage > 0.99).tolist()


def _recompute(dataset: Dataset, row: int, tolerance: float) -> None:
    level, rdm1, stored = dataset.level, dataset.rdm1(row), dataset.energies[row]
    field, rounding = mean_field(molecule(dataset.structure(row), level), level), _precision(dataset, row)
    solution = nearest_solution(field, rdm1)
    cumulant, cure = dataset.cumulant(row), "state the level that computed every row"
    energy = solution.energy + (cumulant_energy(field, cumulant) if cumulant else 0)
    if (
        not level.correlated
        and (gradient := abs(solution.gradient).max()) > _GRADIENT_TOLERANCE + 20 * rounding
    ):
        raise InputError(
            "level", f"row {row} is no solution at {level}: its orbital gradient is {gradient:.1e} Eh; {cure}"
        )
    if (fock := dataset.fock(row)) is not None and (
        error := abs(fock - solution.fock).max()
    ) > 5 * _GRADIENT_TOLERANCE:
        raise InputError(
            f"fock_tril[{row}]",
            f"it is up to {error:.1e} Eh from the Fock matrix of D at {level}; give it in hartree",
        )
    # Dropped blocks were seen to carry up to 0.12 Eh for each unit of their sum of squares.
    if abs(energy - stored) > (tolerance + rounding) * abs(energy) + 1e-5 + dataset.dropped_squares[row] / 2:
        raise InputError(
            "level",
            f"at {level} row {row} has an energy of {energy:.6f} Eh, but the file says {stored:.6f}; "
            f"{cure}, and energies in hartree",
        )
    try:
        if not level.correlated:
            check_ground_state(field, solution)
    except CalculationError as error:
        raise InputError(f"rdm1_tril[{row}]", str(error)) from None
