"""The specification of each kind of job: the body of its request, and what its worker reads.

These add to the library's fields what only a service has: names, and levels checked on arrival.
"""

from pydantic import Field

from models_store.tables import Json
from polyrdm import requests
from polyrdm.analysis import AnyAnalysis
from polyrdm.dataset.sampling import subject_of
from polyrdm.level import Level
from polyrdm.mechanics import ScanSpec
from polyrdm.structure import Structure
from polyrdm.types import Name, Spec


class OfModel(Spec):
    model: Name


class PredictionRequest(OfModel, requests.PredictionSpec):
    pass


class TrajectoryRequest(OfModel, requests.TrajectorySpec):
    pass


class EnergyRequest(OfModel, requests.BatchSpec):
    pass


class RelaxationRequest(OfModel, requests.RelaxationSpec):
    pass


class ScanRequest(OfModel, ScanSpec):
    pass


class EvaluationRequest(OfModel, requests.EvaluationSpec):
    dataset: Name


class ReferenceRequest(requests.ReferenceSpec):
    level: Level = Level()


class GeometriesRequest(requests.DatasetSpec):
    level: Level = Level()


class DatasetRequest(GeometriesRequest):
    name: Name


class ImportRequest(requests.Importing):
    name: Name


class TrainingRequest(requests.TrainingSpec):
    name: Name
    datasets: list[Name] = Field(min_length=1, max_length=100)


class LearningRequest(requests.LearningSpec):
    name: Name
    level: Level = Level()
    base: Name | None = Field(None, description="A learned model, whose references are used too")
    datasets: list[Name] = Field([], max_length=100, description="Of structures, to use too")


class ModelImportRequest(Spec):
    name: Name


class AnalysisJob(Spec):
    """The request keeps the names that label its picture. `models` and `datasets` give the id of each."""

    request: AnyAnalysis
    models: dict[str, str]
    datasets: dict[str, str]


def calculation_spec(structure: Structure, level: Level, cumulant_range: int | None) -> Json:
    """A `ReferenceRequest` with nothing left to resolve, so that equal calculations have equal specs."""
    subject = subject_of(structure).model_dump(exclude_unset=True)
    return subject | {"level": level.model_dump(), "cumulant_range": cumulant_range}
