"""The specification of each kind of job: the body of its request, and what its worker reads.

These add to the library's fields what only a service has: names, and levels checked on arrival.
"""

from pydantic import Field

from polyrdm import requests
from polyrdm.analysis import AnyAnalysis
from polyrdm.level import Level
from polyrdm.mechanics import ScanSpec
from polyrdm.types import Name, Spec


class OfModel(Spec):
    model: Name


class PredictionRequest(OfModel, requests.PredictionSpec):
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


class AnalysisJob(Spec):
    """The request keeps the names that label its picture. `models` and `datasets` give the id of each."""

    request: AnyAnalysis
    models: dict[str, str]
    datasets: dict[str, str]
