"""Scoring a model against reference calculations."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from polyrdm.dataset import Dataset
from polyrdm.errors import CalculationError
from polyrdm.model import Metrics, Model
from polyrdm.prediction import predict
from polyrdm.reference.energy import rdm_energy
from polyrdm.types import Progress, no_progress

KCAL_MOL_PER_HARTREE = 627.509474


def evaluate(
    model: Model,
    dataset: Dataset,
    energies: int = 0,
    purify: bool | None = None,
    progress: Progress = no_progress,
) -> Metrics:
    """Score every row, and the energy from the predicted RDMs of the first `energies`."""
    model.info.check_dataset(dataset)
    return score(model, [(dataset, range(len(dataset)))], energies, purify, progress)


def score(
    model: Model,
    selections: Sequence[tuple[Dataset, Sequence[int]]],
    energies: int = 0,
    purify: bool | None = None,
    progress: Progress = no_progress,
) -> Metrics:
    """Score some rows of some datasets together."""
    rows = [(dataset, row) for dataset, selection in selections for row in selection]
    errors, largest, seen, impure = defaultdict(list), 0.0, 0, 0
    for number, (dataset, row) in enumerate(rows):
        structure = dataset.structure(row)
        try:
            result = predict(model, structure, purify, extrapolate=True)
        except CalculationError:
            result, impure = predict(model, structure, False, extrapolate=True), impure + 1
        summary, rdm1 = result.summary, result.rdm1.dense()
        difference, electrons = rdm1 - dataset.rdm1(row), summary["n_electrons"]
        largest = max(largest, np.abs(difference).max())
        seen += model.has_seen(structure)
        errors["rdm1_rmse"].append(np.linalg.norm(difference) / len(difference))
        errors["estimated_rmse"].append(summary["estimated_rmse"])
        errors["trace_rmse"].append(summary["trace"] - electrons)
        if result.cumulant and (cumulant := dataset.cumulant(row)):
            squares = result.cumulant.squared_distance(cumulant) + dataset.dropped_squares[row]
            errors["cumulant_rmse"].append(np.sqrt(squares) / len(rdm1) ** 2)
            errors["rdm2_trace_rmse"].append(summary["rdm2_trace"] - electrons * (electrons - 1))
            errors["contraction_residual"].append(summary["contraction_residual"])
        if number < energies:
            energy = rdm_energy(structure, model.level, rdm1, result.cumulant)
            errors["energy_rmse_kcal_mol"].append((energy - dataset.energies[row]) * KCAL_MOL_PER_HARTREE)
        progress(number + 1, len(rows))
    return Metrics(
        conformations=len(rows),
        seen_in_training=seen,
        purified=model.info.purifies(purify),
        beyond_purifying=impure,
        energies=min(energies, len(rows)),
        rdm1_max_error=largest,
        **{name: np.sqrt(np.mean(np.square(values))) for name, values in errors.items()},
    )
