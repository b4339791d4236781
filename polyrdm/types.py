"""Constrained types that every specification shares."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError, model_validator
from pydantic_core import to_jsonable_python

from polyrdm.errors import NAME_PATTERN, InputError

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]

Progress = Callable[[int, int], None]
"""Told the units of work done and their total."""

Name = Annotated[str, StringConstraints(pattern=NAME_PATTERN, max_length=100)]
Distance = Annotated[float, Field(gt=0, le=100, allow_inf_nan=False, strict=True, description="ångström")]
# Without fail_fast, a large list of bad items would make an error object of each.
Distances = Annotated[list[Distance], Field(fail_fast=True)]
_MAX_KEYS = 100


class Spec(BaseModel):
    """Validated, immutable input, in which a misspelt field is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    @classmethod
    def checked(cls, fields: Mapping[str, object]) -> Self:
        """The spec, or an `InputError` about its first fault."""
        try:
            return cls.model_validate(plain(fields))
        except ValidationError as error:
            raise InputError.described(error.errors()[0]) from None

    def refuse_beside(self, given: str, *others: str) -> None:
        for other in others:
            if getattr(self, other) != type(self).model_fields[other].default:
                raise InputError(other, f"it has no meaning beside {given}; leave one of them out")

    @model_validator(mode="before")
    @classmethod
    def _few_keys(cls, given: object) -> object:
        if isinstance(given, dict) and len(given) > _MAX_KEYS:
            raise ValueError(f"it has {len(given)} fields; it may have only {', '.join(cls.model_fields)}")
        return given


def plain(fields: Mapping[str, object]) -> Any:
    """As JSON holds them: NumPy's arrays become lists, and its scalars numbers."""
    return to_jsonable_python(fields, fallback=lambda it: it.tolist() if hasattr(it, "tolist") else list(it))


def no_progress(done: int, total: int) -> None:
    """The `Progress` of a caller that does not watch."""
