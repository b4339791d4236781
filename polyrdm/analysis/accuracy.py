"""A model's errors on a dataset, element by element."""

from typing import Literal

import numpy as np
from pydantic import Field

from polyrdm.analysis.base import Analysis, Datasets, Infos, Models, Report, dense_cost
from polyrdm.cost import Cost
from polyrdm.dataset import Dataset, Part
from polyrdm.errors import InputError
from polyrdm.evaluation import KCAL_MOL_PER_HARTREE
from polyrdm.prediction import predict, prediction_cost
from polyrdm.properties import check_properties
from polyrdm.properties.energy import energy
from polyrdm.sparse import BlockSparse
from polyrdm.structure import Frames
from polyrdm.types import Floats, Name, Progress

LEAST_SPREAD = 1e-5
"""An element that varies less than this between conformations is too near its rounding to normalise by."""

_ZERO = 1e-7
_CANDIDATES, _SHOWN = 400, 8
_BINS = np.linspace(-9, 2, 67)


class Errors(Analysis):
    """Over the elements that the model predicts, on the dataset's most numerous sequence."""

    analysis: Literal["errors"] = "errors"
    model: Name
    dataset: Name
    max_conformations: int = Field(100, ge=2, le=1000, strict=True)
    energies: int = Field(0, ge=0, le=1000, strict=True, description="How many energies to evaluate")
    purify: bool | None = None

    def check(self, infos: Infos, datasets: Datasets) -> Cost:
        info, dataset = infos[self.model], datasets[self.dataset]
        info.check_dataset(dataset)
        rows = _largest_part(dataset).rows[: self.max_conformations]
        if len(rows) < 2:
            raise InputError("dataset", "an element's spread needs at least 2 rows of one sequence")
        structure = dataset.structure(rows[0])
        one = prediction_cost(info, Frames.of(structure), self.purify, [])
        cost = dense_cost(structure, info.level, "dataset") + Cost(
            one.seconds * len(rows), 12 * one.disk_bytes
        )
        return (
            cost
            + check_properties(["energy"] if self.energies else [], structure, info.level) * self.energies
        )

    def _run(self, models: Models, datasets: Datasets, progress: Progress) -> Report:
        model, dataset = models[self.model], datasets[self.dataset]
        rows = _largest_part(dataset).rows[: self.max_conformations].tolist()
        tallies: dict[str, _Tally] = {}
        predicted = []
        for done, row in enumerate(rows, start=1):
            result = predict(model, dataset.structure(row), self.purify, extrapolate=True)
            pairs = {
                "rdm1": (result.rdm1, BlockSparse.from_dense(dataset.rdm1(row), result.rdm1.layout).values)
            }
            if result.cumulant and (cumulant := dataset.cumulant(row)):
                blocks = [cumulant.block(place) for place in result.cumulant.layout.index]
                pairs["cumulant"] = result.cumulant, np.concatenate(blocks, axis=None)
            for name, (tensor, computed) in pairs.items():
                if name not in tallies:
                    tallies[name] = _Tally(tensor, computed)
                tallies[name].add(tensor.values, computed)
            if done <= self.energies:
                predicted.append(energy(result)["energy"])
            progress(done, len(rows))
        computed = dataset.energies[rows[: len(predicted)]]
        error = np.sqrt(np.mean((predicted - computed) ** 2)) * KCAL_MOL_PER_HARTREE if predicted else None
        return {
            "source": f"{self.model} on {self.dataset}",
            "conformations": len(rows),
            "tensors": {name: tally.summary() for name, tally in tallies.items()},
            "energies": {"computed": computed.tolist(), "predicted": predicted},
            "energy_rmse_kcal_mol": error,
            "series": {name: tally.series() for name, tally in tallies.items()},
        }


class _Tally:
    """Running sums for every stored element, and the values themselves of a random few."""

    def __init__(self, tensor: BlockSparse, first: Floats) -> None:
        self._layout, self._first, self._count = tensor.layout, first, 0
        self._changes, self._squares, self._errors = np.zeros((3, len(first)))
        sizeable = np.flatnonzero(abs(first) > 1e-2 * abs(first).max())
        self._watched = np.random.default_rng(0).permutation(sizeable)[:_CANDIDATES]
        self._pairs: list[tuple[Floats, Floats]] = []

    def add(self, predicted: Floats, computed: Floats) -> None:
        change = computed - self._first
        self._count += 1
        self._changes += change
        self._squares += change**2
        self._errors += (predicted - computed) ** 2
        self._pairs.append((computed[self._watched], predicted[self._watched]))

    def summary(self) -> Report:
        rmse, normalised = self._by_element()
        return {
            "elements": len(rmse),
            "varying_elements": len(normalised),
            "rmse": _quantiles(rmse),
            "normalised_rmse": _quantiles(normalised),
        }

    def series(self) -> Report:
        computed, predicted = np.transpose(self._pairs, (1, 2, 0))
        shown = np.flatnonzero(computed.std(axis=1) > LEAST_SPREAD)[:_SHOWN]
        counts = [
            np.histogram(np.log10(values.clip(1e-9, 1e2)), _BINS)[0].tolist() for values in self._by_element()
        ]
        return {
            "elements": [
                {
                    "index": self._index(self._watched[k]),
                    "computed": computed[k].tolist(),
                    "predicted": predicted[k].tolist(),
                }
                for k in shown
            ],
            "log10_bins": _BINS.tolist(),
            "rmse_counts": counts[0],
            "normalised_rmse_counts": counts[1],
        }

    def _by_element(self) -> tuple[Floats, Floats]:
        """The RMSE of each element, and for those that vary, that over their standard deviation.

        Elements that a mirror plane makes zero are left out.
        """
        rmse = np.sqrt(self._errors / self._count)
        spread = np.sqrt(abs(self._squares - self._changes**2 / self._count) / (self._count - 1))
        varies = spread > LEAST_SPREAD
        return rmse[varies | (abs(self._first) > _ZERO)], rmse[varies] / spread[varies]

    def _index(self, position: int) -> list[int]:
        """The orbitals of a stored value."""
        layout = self._layout
        number = np.searchsorted(layout.offsets, position, side="right") - 1
        place = layout.places[number]
        within = np.unravel_index(position - layout.offsets[number], layout.sizes[place])
        return [int(orbital) for orbital in layout.starts[place] + within]


def _quantiles(values: Floats) -> Report | None:
    if not len(values):
        return None
    found = np.quantile(values, [0.5, 0.9, 0.99, 1]).tolist()
    return dict(zip(("median", "p90", "p99", "max"), found, strict=True)) | {"mean": float(values.mean())}


def _largest_part(dataset: Dataset) -> Part:
    return max(dataset.parts, key=len)
