"""What all analyses share."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

from polyrdm.cost import Cost
from polyrdm.dataset import Dataset
from polyrdm.errors import InputError
from polyrdm.level import Level
from polyrdm.level.molecule import n_orbitals
from polyrdm.model import Model, ModelInfo
from polyrdm.structure import Structure
from polyrdm.types import Progress, Spec, no_progress

Report = dict[str, Any]
"""Plain JSON. `analysis` names its kind, and `series`, if there is one, holds its bulky arrays."""

Datasets = Mapping[str, Dataset]
Infos = Mapping[str, ModelInfo]
Models = Mapping[str, Model]

MAX_ORBITALS = 5000


class Analysis(Spec):
    """A request that names its models and datasets. The caller supplies them under those names."""

    analysis: str

    @property
    def model_names(self) -> list[str]:
        return self._names("model", "models")

    @property
    def dataset_names(self) -> list[str]:
        return self._names("dataset", "datasets", "tests")

    @abstractmethod
    def check(self, infos: Infos, datasets: Datasets) -> Cost:
        """What it will cost, if it can be done. Cheap."""

    def run(self, models: Models, datasets: Datasets, progress: Progress = no_progress) -> Report:
        self.check({name: model.info for name, model in models.items()}, datasets)
        return {"analysis": self.analysis} | self._run(models, datasets, progress)

    @abstractmethod
    def _run(self, models: Models, datasets: Datasets, progress: Progress) -> Report: ...

    def _names(self, *fields: str) -> list[str]:
        values = (getattr(self, field, None) or [] for field in fields)
        return [name for value in values for name in ([value] if isinstance(value, str) else value)]


def dense_cost(structure: Structure, level: Level, field: str) -> Cost:
    """That of holding and comparing a few dense matrices."""
    if (size := n_orbitals(structure, level)) > MAX_ORBITALS:
        raise InputError(
            field, f"analyses are limited to {MAX_ORBITALS} orbitals, not {size}; use a shorter chain"
        )
    return Cost(1 + 1e-7 * size**2, 3 * 10**8 + 64 * size**2)
