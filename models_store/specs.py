"""The specification of each kind of job: the body of its request, and what its worker reads."""

from typing import Annotated

from pydantic import Field

from models_store.geometries import Sampling
from polyrdm.chain import ChainSpec
from polyrdm.learning.settings import TrainingSpec
from polyrdm.level import Level
from polyrdm.prediction import PredictionSpec
from polyrdm.properties import Property
from polyrdm.types import Name, Spec

CumulantRange = Annotated[
    int | None,
    Field(
        ge=0, le=1000, strict=True, description="For CCSD: the steps between blocks to keep; null keeps all"
    ),
]


class ReferenceRequest(ChainSpec):
    level: Level = Level()
    cumulant_range: CumulantRange = None
    properties: list[Property] = Field([], max_length=20)


class GeometriesRequest(Sampling):
    level: Level = Level()
    cumulant_range: CumulantRange = None


class DatasetRequest(GeometriesRequest):
    name: Name


class ImportRequest(Spec):
    name: Name
    recompute_energy: bool = False


class TrainingRequest(TrainingSpec):
    name: Name
    datasets: list[Name] = Field(min_length=1, max_length=100)


class EvaluationRequest(Spec):
    model: Name
    dataset: Name
    energies: int = Field(0, ge=0, le=10**6, strict=True, description="How many energies to evaluate")
    purify: bool | None = Field(None, description="By default true, except for the paper's model")


class PredictionRequest(PredictionSpec):
    model: Name
