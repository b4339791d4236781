"""Constrained types that every specification shares."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]

Progress = Callable[[int, int], None]
"""Told the units of work done and their total."""

Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.+-]*$", max_length=100)]
Distance = Annotated[float, Field(gt=0, le=100, allow_inf_nan=False, strict=True, description="ångström")]
# Without a large list of bad items would make an error object of each.
Distances = Annotated[list[Distance], Field(fail_fast=True)]
_MAX_KEYS = 100


class Spec(BaseModel):
    """Validated, immutable input, in which a misspelt field is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _few_keys(cls, given: object) -> object:
        if isinstance(given, dict) and len(given) > _MAX_KEYS:
            raise ValueError(f"it has {len(given)} fields; it may have only {', '.join(cls.model_fields)}")
        return given


def no_progress(done: int, total: int) -> None:
    """The `Progress` of a caller that does not watch."""
