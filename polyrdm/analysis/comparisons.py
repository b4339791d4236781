"""Analyses that train several models on one dataset: the paper's schemes, and the learning curve."""

from typing import Literal

import numpy as np
from pydantic import Field

from polyrdm.analysis.base import Analysis, Datasets, Infos, Models, Report, dense_cost
from polyrdm.cost import Cost
from polyrdm.dataset import Dataset
from polyrdm.errors import InputError
from polyrdm.evaluation import score
from polyrdm.model import Model
from polyrdm.properties import check_properties
from polyrdm.requests import Method, Settings, TrainingSpec
from polyrdm.training import check_training, train
from polyrdm.types import Name, Progress

SCHEMES = {
    "centred": Settings(scheme="centred", r_q=5, r_c=3),
    "extended": Settings(scheme="extended", r_q=5, quadratic_spread=5, cubic_spread=1),
    "whole": Settings(scheme="whole", r_q=5, quadratic_spread=5, cubic_spread=1),
}
_FEWEST_ROWS = 4
_WORTHWHILE = 0.8
"""More rows pay if doubling them would leave less than this share of the error."""


class _Comparison(Analysis):
    """Models are trained on `dataset`, and scored on its last `holdout` rows and on each of `tests`."""

    dataset: Name
    holdout: int | None = Field(None, ge=1, strict=True, description="By default a fifth, and at most 20")
    tests: list[Name] = Field([], max_length=5)
    energies: int = Field(0, ge=0, le=1000, strict=True, description="How many energies each score evaluates")

    def check(self, infos: Infos, datasets: Datasets) -> Cost:
        dataset = datasets[self.dataset]
        if (rows := self._rows(dataset)) < _FEWEST_ROWS:
            raise InputError(
                "dataset", f"{max(rows, 0)} rows are left to train on; give {_FEWEST_ROWS} or more"
            )
        cost, subject = Cost(rows, 2 * 10**9), dataset.family.name if dataset.family else "structures"
        for number, other in enumerate([dataset, *map(datasets.__getitem__, self.tests)]):
            if (other.family, other.level) != (dataset.family, dataset.level):
                raise InputError(f"tests[{number - 1}]", f"give a dataset of {subject} at {dataset.level}")
            for chain in (part.structure for part in other.parts):
                energy = check_properties(["energy"] if self.energies else [], chain, other.level)
                cost += dense_cost(chain, other.level, "dataset") + energy * self.energies
        return cost

    def _rows(self, dataset: Dataset) -> int:
        """How many are left to train on."""
        return len(dataset) - (self.holdout or int(np.clip(len(dataset) // 5, 1, 20)))

    def _scores(self, model: Model, datasets: Datasets) -> list[Report]:
        """A test set that the model cannot predict has the reason in place of its scores."""
        own = datasets[self.dataset]
        selections = [(f"{self.dataset}, held out", own, range(self._rows(own), len(own)))]
        selections += [(name, datasets[name], range(len(datasets[name]))) for name in self.tests]
        scores = []
        for name, dataset, rows in selections:
            try:
                model.info.check_dataset(dataset)
                scores.append(score(model, [(dataset, rows)], self.energies).model_dump() | {"dataset": name})
            except InputError as error:
                scores.append({"dataset": name, "refused": error.message})
        return scores


class Schemes(_Comparison):
    """The paper's model under its three ways of cutting environments. `whole` cannot change length."""

    analysis: Literal["schemes"] = "schemes"

    def check(self, infos: Infos, datasets: Datasets) -> Cost:
        cost = super().check(infos, datasets)
        for scheme in reversed(SCHEMES):
            check_training([datasets[self.dataset]], self._spec(scheme, datasets))
        return cost * len(SCHEMES)

    def _spec(self, scheme: str, datasets: Datasets) -> TrainingSpec:
        rows = self._rows(datasets[self.dataset])
        return TrainingSpec(method="paper", settings=SCHEMES[scheme], max_conformations=rows)

    def _run(self, models: Models, datasets: Datasets, progress: Progress) -> Report:
        scores = {}
        for scheme in SCHEMES:
            scores[scheme] = self._scores(
                train([datasets[self.dataset]], self._spec(scheme, datasets)), datasets
            )
            progress(len(scores), len(SCHEMES))
        return {"source": self.dataset, "rows": self._rows(datasets[self.dataset]), "schemes": scores}


class LearningCurve(_Comparison):
    """The error against the number of training rows, halved again and again, and whether more would pay."""

    analysis: Literal["learning_curve"] = "learning_curve"
    method: Method | None = None
    settings: Settings = Settings()
    max_conformations: int | None = Field(None, ge=_FEWEST_ROWS, strict=True)
    points: int = Field(5, ge=2, le=12, strict=True)

    def check(self, infos: Infos, datasets: Datasets) -> Cost:
        cost = super().check(infos, datasets)
        check_training([datasets[self.dataset]], self._specs(datasets)[1])
        return cost * self.points

    def _specs(self, datasets: Datasets) -> list[TrainingSpec]:
        """Most rows first."""
        rows = self._rows(datasets[self.dataset])
        counts = [min(rows, self.max_conformations or rows) >> halvings for halvings in range(self.points)]
        return [
            TrainingSpec(method=self.method, settings=self.settings, max_conformations=n)
            for n in counts
            if n > 1
        ]

    def _run(self, models: Models, datasets: Datasets, progress: Progress) -> Report:
        points: list[Report] = []
        for spec in (specs := self._specs(datasets)):
            try:
                model = train([datasets[self.dataset]], spec)
            except InputError:
                break  # The paper's least squares has run out of rows.
            points.insert(0, {"rows": spec.max_conformations, "scores": self._scores(model, datasets)})
            progress(len(points), len(specs))
        outlook = [_outlook(*pair) for pair in zip(points[-2]["scores"], points[-1]["scores"], strict=True)]
        return {
            "source": f"{self.dataset}, {self.method or 'default model'}",
            "points": points,
            "outlook": list(filter(None, outlook)),
        }


def _outlook(half: Report, whole: Report) -> Report | None:
    """The next doubling is taken to gain as much as the last did. Curves flatten, so this is hopeful."""
    if "refused" in half or "refused" in whole:
        return None
    ratio = min(whole["rdm1_rmse"] / half["rdm1_rmse"], 1) if half["rdm1_rmse"] else 1
    doubled = ratio * whole["rdm1_rmse"]
    return {
        "dataset": whole["dataset"],
        "rdm1_rmse_if_doubled": doubled,
        "more_rows_pay": ratio < _WORTHWHILE,
    }
