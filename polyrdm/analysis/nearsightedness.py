"""How fast the matrices fall off along the chain, and what cutting them off costs in energy."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import Field
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path

from polyrdm.analysis.base import Analysis, Datasets, Infos, Models, Report, dense_cost
from polyrdm.axial.decay import MAX_REACH, Decay
from polyrdm.chain import Chain
from polyrdm.cost import Cost
from polyrdm.dataset import Dataset
from polyrdm.errors import InputError
from polyrdm.evaluation import KCAL_MOL_PER_HARTREE
from polyrdm.level import Level
from polyrdm.prediction import predict, prediction_cost
from polyrdm.properties import check_properties
from polyrdm.reference.energy import rdm_energy
from polyrdm.requests import Steps
from polyrdm.result import Result
from polyrdm.sparse import BlockSparse, Layout
from polyrdm.structure import Frames
from polyrdm.types import Name, Progress


class _Survey(Analysis):
    """Of each dataset's longest chain, and of each model's longest training chain at nominal distances."""

    datasets: list[Name] = Field([], max_length=10)
    models: list[Name] = Field([], max_length=10)

    def check(self, infos: Infos, datasets: Datasets) -> Cost:
        if not self.datasets and not self.models:
            raise InputError("datasets", "give at least one dataset or model")
        cost = Cost()
        for dataset in map(datasets.__getitem__, self.datasets):
            part = max(dataset.parts, key=lambda part: len(part.sequence))
            stored = int(part.cumulant_layout.offsets[-1]) if dataset.level.correlated else 0
            cost += self._cost(dataset.chain(part.rows[0]), dataset.level) + Cost(0, 40 * stored)
        for info in map(infos.__getitem__, self.models):
            chain = info.example()
            cost += self._cost(chain, info.level) + prediction_cost(info, Frames.of(chain), None, ["dipole"])
        return cost

    def _cost(self, chain: Chain, level: Level) -> Cost:
        return dense_cost(chain, level, "datasets")

    def _results(self, models: Models, datasets: Datasets) -> Iterator[tuple[str, Result]]:
        for name in self.datasets:
            yield name, _first_of_longest(datasets[name])
        for name, model in zip(self.models, map(models.__getitem__, self.models), strict=True):
            yield f"{name}, predicted", predict(model, model.info.example(), extrapolate=True)


class Falloff(_Survey):
    """The largest element against the steps between its blocks, and the length over which it falls by e."""

    analysis: Literal["falloff"] = "falloff"

    def _run(self, models: Models, datasets: Datasets, progress: Progress) -> Report:
        curves = []
        for source, result in self._results(models, datasets):
            chain = result.chain.at(result.chain.nominal)
            bonds, spacing = bonds_per_step(chain), float(chain.distances.mean())
            for name, tensor in (("rdm1", result.rdm1), ("cumulant", result.cumulant)):
                if tensor is not None:
                    largest = Decay.measure([tensor]).largest
                    steps = decay_steps(largest)
                    curve = {"source": source, "tensor": name, "largest": largest, "bonds_per_step": bonds}
                    lengths = {
                        "decay_bonds": steps and bonds and steps * bonds,
                        "decay_length": steps and steps * spacing,
                    }
                    curves.append(curve | {"decay_steps": steps} | lengths)
        return {"curves": curves}


class Truncation(_Survey):
    """The change in energy when all blocks beyond r_q are dropped. Each range costs one energy."""

    analysis: Literal["truncation"] = "truncation"
    ranges: list[Steps] = Field([2, 3, 4, 5, 6], min_length=1, max_length=40)

    def _cost(self, chain: Chain, level: Level) -> Cost:
        return super()._cost(chain, level) + check_properties(["energy"], chain, level) * (
            len(self.ranges) + 1
        )

    def _run(self, models: Models, datasets: Datasets, progress: Progress) -> Report:
        curves: list[Report] = []
        for source, result in self._results(models, datasets):
            ranges = sorted({reach for reach in self.ranges if reach < len(result.chain) - 1})
            whole = _energy_within(result, MAX_REACH)
            errors = [(_energy_within(result, reach) - whole) * KCAL_MOL_PER_HARTREE for reach in ranges]
            curves.append({"source": source, "r_q": ranges, "energy_error_kcal_mol": errors})
            progress(len(curves), len(self.datasets) + len(self.models))
        return {"curves": curves}


def decay_steps(largest: list[float]) -> float | None:
    """The steps over which a tail falls by a factor of e.

    The bonds of the first two steps are no part of it, and nor is a floor, such as a CCSD cumulant's.
    """
    last = max((step + 1 for step, value in enumerate(largest) if value > 1.5 * largest[-1]), default=0)
    steps = [step for step, value in enumerate(largest) if 2 <= step <= last and value > 0]
    slope = np.polyfit(steps, np.log(np.take(largest, steps)), 1)[0] if len(steps) > 1 else 0
    return float(-1 / slope) if slope < 0 else None


def bonds_per_step(chain: Chain) -> float | None:
    """Along the shortest path through the chain, or None if its blocks are not bonded."""
    bonded = coo_array((np.ones(len(chain.bonds)), chain.bonds.T), (len(chain.numbers),) * 2)
    steps = shortest_path(bonded, directed=False, unweighted=True, indices=0)
    entries = np.minimum.reduceat(steps, chain.first_atoms[:-1])
    if len(chain) < 3 or not np.isfinite(entries).all():
        return None
    return float(entries[-1] - entries[1]) / (len(chain) - 2)


def _first_of_longest(dataset: Dataset) -> Result:
    part = max(dataset.parts, key=lambda part: len(part.sequence))
    row, band = int(part.rows[0]), Layout.band(part.sizes, 2, MAX_REACH)
    rdm1 = BlockSparse.from_dense(dataset.rdm1(row), band)
    return Result(dataset.chain(row), dataset.level, rdm1, dataset.cumulant(row))


def _energy_within(result: Result, reach: int) -> float:
    def cut(tensor: BlockSparse) -> BlockSparse:
        return tensor.only(np.ptp(tensor.layout.places, axis=1) <= reach)

    return rdm_energy(
        result.chain, result.level, cut(result.rdm1).dense(), result.cumulant and cut(result.cumulant)
    )
