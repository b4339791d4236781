"""Everything about a model but its coefficients."""

from dataclasses import replace
from itertools import pairwise
from math import log
from statistics import fmean
from typing import Literal

import numpy as np
from pydantic import Field

from polyrdm.axial.coverage import check_sequence
from polyrdm.axial.decay import Decay
from polyrdm.axial.domain import Domain
from polyrdm.axial.environments import Scheme
from polyrdm.axial.recognition import recognised
from polyrdm.chain import Chain
from polyrdm.cost import Cost
from polyrdm.errors import InputError
from polyrdm.family import Family
from polyrdm.level.molecule import block_sizes
from polyrdm.model import ModelInfo
from polyrdm.requests import Settings
from polyrdm.structure import Frames, Structure
from polyrdm.types import Floats, Spec

_NEGLIGIBLE = 1e-5
"""A purified matrix keeps the blocks with elements above this, which bounds DSD - 2D as well."""


class TrainingData(Spec):
    """The rows of one dataset that a model was fitted to."""

    rows: int
    sequences: list[tuple[str, ...]]
    program: str


class AxialInfo(ModelInfo):
    family: Family
    method: Literal["weighted", "paper"]
    settings: Settings
    datasets: list[TrainingData]
    environment_types: int
    decay: Decay
    domain: Domain
    shortest_chain: int = Field(description="In blocks.")
    training_rmse: float = Field(description="The RMSE expected on new conformations of the training chains.")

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

    def check_atoms(self, structure: Structure, field: str) -> None:
        if (chain := self.straight(structure)).family != self.family:
            raise InputError(
                "dataset" if field == "dataset" else "family",
                f"its family, {chain.family.name}, differs from the model's, {self.family.name}",
            )
        check_sequence(self, chain.sequence, field)

    def check_geometry(self, frames: Frames) -> None:
        if not isinstance(frames.structure, Chain):
            chains = [self.straight(frames[row]) for row in range(len(frames))]
            frames = replace(
                frames, structure=chains[0], geometries=np.array([chain.distances for chain in chains])
            )
        self.domain.check_geometry(frames)

    def straight(self, structure: Structure) -> Chain:
        return structure if isinstance(structure, Chain) else recognised(structure, self.family).chain

    def strain_limits(self, chain: Chain) -> tuple[Floats, Floats]:
        return self.domain.limits(chain), np.array(self.domain.mean_strain)

    def cost(self, frames: Frames, purified: bool) -> Cost:
        sizes = block_sizes(self.straight(frames.structure), self.level)
        elements = sizes.sum() * sizes.mean() * min(self.reach(purified) + 1, len(sizes))
        reach, factored = self.settings.cumulant_r_q, Cost()
        blocks = 0 if reach is None else len(sizes) * min(reach + 1, len(sizes)) ** 3
        # In the order of a structure's own atoms, a factored cumulant has to be expanded.
        if self.settings.factored and isinstance(frames.structure, Chain):
            cores, records = self.environment_types * sizes.mean() ** 4, 40 * blocks * sizes.mean() ** 2
            factored = Cost(1e-7 * cores + 1e-3 * blocks, int(20 * cores), int(cores + records))
        else:
            elements += blocks * sizes.mean() ** 4
        rate = 3e-7 if purified and not self.level.correlated else 5e-8
        # To be put in that order, it is held whole, twice over.
        memory = min(150 * elements, 1e9) + (0 if isinstance(frames.structure, Chain) else 16 * elements)
        return Cost(0.002 + elements * rate, int(memory), int(8 * elements)) + factored

    def example(self) -> Chain:
        return Chain.build(
            self.family, max((names for data in self.datasets for names in data.sequences), key=len)
        )
