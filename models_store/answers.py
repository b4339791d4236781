"""The specifications of the jobs that answer with numbers and pictures."""

from polyrdm.analysis import AnyAnalysis
from polyrdm.mechanics import EnergySpec, RelaxationSpec, ScanSpec
from polyrdm.types import Name, Spec


class EnergyRequest(EnergySpec):
    model: Name


class RelaxationRequest(RelaxationSpec):
    model: Name


class ScanRequest(ScanSpec):
    model: Name


class AnalysisJob(Spec):
    """The request keeps the names that label its picture. `models` and `datasets` give the id of each."""

    request: AnyAnalysis
    models: dict[str, str]
    datasets: dict[str, str]
