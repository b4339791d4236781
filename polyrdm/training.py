"""Training a model of any kind, and scoring it on the rows held out."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from polyrdm.axial.training import AxialTraining
from polyrdm.dataset import Dataset
from polyrdm.errors import InputError
from polyrdm.evaluation import score
from polyrdm.model import Model, Training
from polyrdm.requests import TrainingSpec
from polyrdm.structure import Structure
from polyrdm.types import Progress, no_progress


def check_training(datasets: Sequence[Dataset], spec: TrainingSpec) -> Training:
    """Raise whatever `train` would about its input, without reading a matrix."""
    if not datasets:
        raise InputError("datasets", "give at least one")
    for index, dataset in enumerate(datasets):
        if dataset.level != datasets[0].level:
            raise InputError(
                f"datasets[{index}]",
                f"its level, {dataset.level}, differs from the first's, {datasets[0].level}; "
                "a model is of one level",
            )
    counts = [rows.start for rows in _held_out(datasets, spec)]
    method = spec.method or ("weighted" if all(dataset.family for dataset in datasets) else "flexible")
    if method != "flexible":
        return AxialTraining(datasets, counts, spec.model_copy(update={"method": method}))
    from polyrdm.flexible.training import FlexibleTraining  # The axial methods are spared Numba's import.

    return FlexibleTraining(datasets, counts, spec)


def train(
    datasets: Sequence[Dataset], spec: TrainingSpec | None = None, progress: Progress = no_progress
) -> Model:
    spec = spec or TrainingSpec()
    model = check_training(datasets, spec).run(progress)
    served = [
        (dataset, [row for row in rows if _is_fair(model, dataset.structure(row))])
        for dataset, rows in zip(datasets, _held_out(datasets, spec), strict=True)
    ]
    unscored = spec.holdout - sum(len(rows) for _, rows in served)
    metrics = (
        [score(model, served).model_copy(update={"dataset": "holdout"})] if unscored < spec.holdout else []
    )
    note = f"{unscored} held-out rows were not scored: they are repeats, or of atoms that it does not serve."
    warnings = model.info.warnings + [note] * bool(unscored)
    return replace(model, info=model.info.model_copy(update={"metrics": metrics, "warnings": warnings}))


def _is_fair(model: Model, structure: Structure) -> bool:
    """A row may repeat one that was trained on, or be one for which the others did not prepare."""
    with suppress(InputError):
        model.info.check_atoms(structure, "dataset")
        return not model.has_seen(structure)
    return False


def _held_out(datasets: Sequence[Dataset], spec: TrainingSpec) -> list[range]:
    """The last rows in use of each dataset, in proportion to their number. Training takes those before."""
    counts = np.array([min(len(dataset), spec.max_conformations or len(dataset)) for dataset in datasets])
    if counts.sum() - spec.holdout < 2:
        field = (
            "holdout" if spec.holdout else "max_conformations" if spec.max_conformations == 1 else "datasets"
        )
        raise InputError(
            field, f"training needs at least 2 rows; of {counts.sum()}, {spec.holdout} are held out"
        )
    shares = np.diff(np.round(spec.holdout * np.cumsum([0, *counts]) / counts.sum()).astype(int))
    return [range(count - share, count) for count, share in zip(counts, shares, strict=True)]
