"""Maps over the 1-RDM: its elements, their change on a stretch, and their environment types."""

from typing import Literal

import numpy as np
from pydantic import Field

from polyrdm.analysis.base import Analysis, Datasets, Infos, Models, Report, dense_cost
from polyrdm.axial.settings import paper_types
from polyrdm.chain import Chain, ChainSpec, as_chain
from polyrdm.cost import Cost
from polyrdm.errors import InputError
from polyrdm.level import Level
from polyrdm.level.molecule import block_sizes
from polyrdm.prediction import predict, prediction_cost
from polyrdm.reference import run_reference
from polyrdm.reference.cost import reference_cost
from polyrdm.structure import Frames
from polyrdm.subject import Subject
from polyrdm.types import Floats, Name, Progress

_MAX_PIXELS = 512
_FLOOR = 1e-9


class Map(Analysis, ChainSpec):
    """Of a dataset's row, or of a model's prediction for a chain: by default its longest training chain."""

    dataset: Name | None = None
    row: int = Field(0, ge=0, strict=True)
    model: Name | None = None

    def check(self, infos: Infos, datasets: Datasets) -> Cost:
        chain, level = self._subject(infos, datasets)
        cost = dense_cost(chain, level, "model" if self.model else "dataset")
        if self.model:
            infos[self.model].check_geometry(Frames.of(chain))
            cost += prediction_cost(infos[self.model], Frames.of(chain), None, [])
        return cost

    def _subject(self, infos: Infos, datasets: Datasets) -> tuple[Chain, Level]:
        if self.model and not self.dataset and not self.row:
            info, unnamed = infos[self.model], self.sequence is None and self.monomers is None
            fields = self.model_dump(include=set(ChainSpec.model_fields))
            spec = Subject.checked(fields | ({"sequence": info.example().sequence} if unnamed else {}))
            return as_chain(info.frames(spec).structure), info.level
        if (
            self.dataset
            and not self.model
            and not any(getattr(self, name) for name in ChainSpec.model_fields)
        ):
            if self.row >= len(dataset := datasets[self.dataset]):
                raise InputError("row", f"{self.dataset} has no such row; give 0 to {len(dataset) - 1}")
            return dataset.chain(self.row), dataset.level
        raise InputError("dataset", "give either a dataset and one of its rows, or a model and a chain")

    def _run(self, models: Models, datasets: Datasets, progress: Progress) -> Report:
        chain, level = self._subject({name: model.info for name, model in models.items()}, datasets)
        return {
            "source": f"{self.model}, predicted" if self.model else f"{self.dataset}, row {self.row}",
            "level": str(level),
            "sequence": list(chain.sequence),
            "block_starts": np.cumsum([0, *block_sizes(chain, level)]).tolist(),
        } | self._map(chain, level, models, datasets)

    def _map(self, chain: Chain, level: Level, models: Models, datasets: Datasets) -> Report:
        return magnitudes(self._rdm1(chain, models, datasets))

    def _rdm1(self, chain: Chain, models: Models, datasets: Datasets) -> Floats:
        if self.dataset:
            return datasets[self.dataset].rdm1(self.row)
        return predict(models[self.model_names[0]], chain).rdm1.dense()


class Matrix(Map):
    """The size of each element."""

    analysis: Literal["matrix"] = "matrix"


class Stretch(Map):
    """The change when one distance is stretched. For a dataset, this runs one reference calculation."""

    analysis: Literal["stretch"] = "stretch"
    join: int = Field(0, ge=0, strict=True, description="Which distance to stretch")
    strain: float = Field(0.05, ge=-0.3, le=0.3, strict=True, description="By what fraction of nominal")

    def check(self, infos: Infos, datasets: Datasets) -> Cost:
        cost, (chain, level) = super().check(infos, datasets), self._subject(infos, datasets)
        stretched = self._stretched(chain)
        if self.model:
            infos[self.model].check_geometry(Frames.of(stretched))
        return cost + (cost if self.model else reference_cost(stretched, level, 0))

    def _stretched(self, chain: Chain) -> Chain:
        if self.join >= len(chain) - 1:
            raise InputError("join", f"the chain has no such distance; give 0 to {len(chain) - 2}")
        distances = chain.distances.copy()
        distances[self.join] += self.strain * chain.nominal[self.join]
        return Chain.build(chain.family, chain.sequence, distances)

    def _map(self, chain: Chain, level: Level, models: Models, datasets: Datasets) -> Report:
        before, stretched = self._rdm1(chain, models, datasets), self._stretched(chain)
        if self.model:
            after = self._rdm1(stretched, models, datasets)
        else:
            after = run_reference(stretched, level, 0 if level.correlated else None, guess=before).rdm1
        return {"join": self.join, "strain": self.strain} | magnitudes(after - before)


class Environments(Map):
    """Which blocks share a fit: in a model, or for a dataset in the paper's model."""

    analysis: Literal["environments"] = "environments"

    def _map(self, chain: Chain, level: Level, models: Models, datasets: Datasets) -> Report:
        return models[self.model].block_types(chain) if self.model else paper_types(chain, level)


def magnitudes(matrix: Floats) -> Report:
    """In a large matrix, each pixel has the largest of a square of elements."""
    step = -(-len(matrix) // _MAX_PIXELS)
    starts = np.arange(0, len(matrix), step)
    rows = np.array([abs(matrix[start : start + step]).max(axis=0) for start in starts])
    pixels = np.maximum.reduceat(rows, starts, axis=1)
    series = {"log10": np.log10(pixels.clip(_FLOOR)).round(2).tolist()}
    return {"largest": float(pixels.max()), "orbitals_per_pixel": step, "series": series}
