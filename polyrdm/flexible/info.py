"""Everything about a flexible model but its pairs' weights."""

from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy.spatial import KDTree

from polyrdm.cost import Cost
from polyrdm.errors import InputError
from polyrdm.flexible.domain import Domain
from polyrdm.level.molecule import n_orbitals
from polyrdm.model import ModelInfo
from polyrdm.structure import Frames, Structure
from polyrdm.types import Floats, Spec

MAX_ORBITALS = 300_000
MOST_DIAGONALISED = 700
"""Orbitals. Beyond this, sparse products are quicker."""
WORST_ROW = 0.01
"""Ten times the shipped model's usual error."""
_REACH = 15.0
"""Ångström: about how far the stored tiles reach."""
Square = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class TrainingData(Spec):
    rows: int
    formulas: list[str]
    program: str


class Errors(Spec):
    """What a matrix's squared errors sum to: `by_element` for each atom, and `by_leverage` times the
    pairs'."""

    by_element: dict[str, Square]
    by_leverage: Square

    def usual(self, structure: Structure) -> Floats:
        return np.array(list(map(self.by_element.__getitem__, structure.elements)))

    def times(self, factor: float) -> Errors:
        usual = {element: factor * square for element, square in self.by_element.items()}
        return Errors(by_element=usual, by_leverage=factor * self.by_leverage)


class FlexibleInfo(ModelInfo):
    streamed: ClassVar = frozenset({"spectrum", "atom_errors"})

    method: Literal["flexible"] = "flexible"
    settings: dict[str, float]
    datasets: list[TrainingData]
    domain: Domain
    errors: Errors
    training_rmse: float = Field(description="The RMSE on training rows that were set aside at first.")
    worst_row: Square = Field(
        WORST_ROW, description="The most that a row of D may be expected to err, in norm."
    )

    def check_atoms(self, structure: Structure, field: str) -> None:
        self.domain.check_atoms(structure, field)
        if (size := n_orbitals(structure, self.level)) > MAX_ORBITALS:
            raise InputError(
                field, f"it has {size} orbitals, and the limit is {MAX_ORBITALS}; give a part of it"
            )

    def check_geometry(self, frames: Frames) -> None:
        self.domain.check_geometry(frames)

    def purifies(self, asked: bool | None) -> bool:
        """D comes from orbitals, so it is pure whatever is asked."""
        return True

    def cost(self, frames: Frames, purified: bool) -> Cost:
        size, positions = n_orbitals(frames.structure, self.level), frames.structure.positions
        near = KDTree(positions).query_ball_point(
            positions[:: len(positions) // 50 + 1], _REACH, return_length=True
        )
        row = min(size * float(near.mean()) / len(positions) + 600, size)
        return Cost(
            0.02 + size * (4e-4 + 9e-11 * row**2), int(5e8 + 16 * size * row), int(5 * size * row) + 1000
        )
