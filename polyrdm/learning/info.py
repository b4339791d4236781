"""Everything about a model but its coefficients."""

from itertools import pairwise
from math import log
from statistics import fmean

from pydantic import Field

from polyrdm.family import Family
from polyrdm.learning.decay import Decay
from polyrdm.learning.domain import Domain
from polyrdm.learning.environments import Scheme
from polyrdm.learning.settings import Method, Settings
from polyrdm.level import StoredLevel
from polyrdm.types import Spec

_NEGLIGIBLE = 1e-5
"""A purified matrix keeps the blocks with elements above this, which bounds DSD - 2D as well."""


class Metrics(Spec):
    """Errors against references. An RMSE is over every element of the dense tensor, dropped or not."""

    dataset: str = ""
    conformations: int
    seen_in_training: int = Field(description="How many of the conformations the model was trained on.")
    purified: bool
    beyond_purifying: int = Field(0, description="How many were too poor to purify, and were scored raw.")
    energies: int = Field(description="How many of the conformations the energy RMSE covers.")
    rdm1_rmse: float
    rdm1_max_error: float
    estimated_rmse: float = Field(description="What the model expected `rdm1_rmse` to be.")
    trace_rmse: float
    energy_rmse_kcal_mol: float | None = None
    cumulant_rmse: float | None = None
    rdm2_trace_rmse: float | None = None
    contraction_residual: float | None = None


class TrainingData(Spec):
    """The rows of one dataset that a model was fitted to."""

    rows: int
    sequences: list[tuple[str, ...]]
    program: str


class ModelInfo(Spec):
    family: Family
    level: StoredLevel
    method: Method
    settings: Settings
    datasets: list[TrainingData]
    environment_types: int
    decay: Decay
    domain: Domain
    shortest_chain: int = Field(description="In blocks.")
    training_rmse: float = Field(description="The RMSE expected on new conformations of the training chains.")
    warnings: list[str] = Field([])
    metrics: list[Metrics] = Field([])

    @property
    def scheme(self) -> Scheme:
        lengths = [len(sequence) for dataset in self.datasets for sequence in dataset.sequences]
        return Scheme.of(self.settings, self.family, lengths)

    @property
    def decay_length(self) -> float:
        """The ångström over which the 1-RDM falls by a factor of e."""
        joins = self.family.joins
        steps = [
            joins[join] for data in self.datasets for names in data.sequences for join in pairwise(names)
        ]
        return -fmean(steps) / log(self.decay.ratio)

    def reach(self, purified: bool) -> int:
        """The most steps that a predicted 1-RDM's blocks span."""
        fitted = self.settings.r_q or 0
        return max(fitted, self.decay.reach(_NEGLIGIBLE)) if purified else fitted

    def purifies(self, asked: bool | None) -> bool:
        """Purifying the paper's short band makes its energies worse, so that is not its default."""
        return self.method != "paper" if asked is None else asked
