"""What callers hand to `polyrdm.predict`, the client and the commands: the API's fields, and text files."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, get_args

from numpy.typing import ArrayLike
from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from polyrdm.errors import InputError
from polyrdm.family import Family
from polyrdm.types import Name

if TYPE_CHECKING:
    from polyrdm.level import Level
    from polyrdm.properties import Property

S = TypeVar("S", bound=BaseModel)


class ChainArguments(TypedDict, total=False):
    """Either `monomers` or `sequence`. `distances` is [blocks - 1] in ångström, and nominal if left out."""

    monomers: int
    sequence: Sequence[str]
    distances: ArrayLike


class MatrixArguments(ChainArguments, total=False):
    properties: "Sequence[Property]"
    purify: bool


class PredictionArguments(MatrixArguments, total=False):
    extrapolate: bool


class BatchArguments(PredictionArguments, total=False):
    conformations: ArrayLike


class EnergyArguments(ChainArguments, total=False):
    conformations: ArrayLike
    extrapolate: bool


class RelaxationArguments(MatrixArguments, total=False):
    length: float
    tension_nn: float


class ScanArguments(ChainArguments, total=False):
    strains: ArrayLike


class LevelArguments(ChainArguments, total=False):
    level: "Level | Mapping[str, Any]"
    cumulant_range: int


class ReferenceArguments(LevelArguments, total=False):
    properties: "Sequence[Property]"


class SamplingArguments(ChainArguments, total=False):
    sequences: Sequence[int | Sequence[str]]
    count: int
    seed: int
    sigma: float
    conformations: ArrayLike


class DatasetArguments(SamplingArguments, LevelArguments):
    pass


class TrainingArguments(TypedDict, total=False):
    method: str
    max_conformations: int
    holdout: int
    settings: Mapping[str, Any]


def plain(arguments: Mapping[str, object]) -> dict[str, Any]:
    """As JSON holds them: NumPy's arrays become lists, and its scalars numbers."""

    def from_numpy(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else list(value)

    return dict(to_jsonable_python(arguments, fallback=from_numpy))


def validated(kind: type[S], arguments: Mapping[str, object]) -> S:
    """The spec, or an `InputError` about its first fault."""
    try:
        return kind.model_validate(plain(arguments))
    except ValidationError as error:
        raise first_fault(error) from None


def format_of(path: Path | str) -> str:
    """The download format that a file's name implies."""
    name = Path(path).name.lower()
    return "trexio" if name.endswith(".trexio.h5") else Path(name).suffix[1:]


def read_text(path: Path | str) -> str:
    try:
        return Path(path).read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(str(path), "it is not UTF-8 text; save it as UTF-8") from None


def read_family(path: Path | str) -> Family:
    """The family in a JSON file."""
    try:
        return Family.model_validate(json.loads(read_text(path), object_pairs_hook=without_repeats))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(str(path), f"it is not JSON: {error}") from None
    except ValidationError as error:
        raise InputError(str(path), str(first_fault(error))) from None


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON object. Parsers keep the last of two equal keys without a word."""
    if len(fields := dict(pairs)) < len(pairs):
        ((name, _),) = Counter(name for name, _ in pairs).most_common(1)
        raise InputError(name[:100], "it is given twice; keep one, or rename the other")
    return fields


def first_fault(error: ValidationError) -> InputError:
    return described(error.errors()[0])


def described(fault: Mapping[str, Any]) -> InputError:
    """One of pydantic's findings, without the input itself, which may be huge."""
    location, cause = fault["loc"], fault.get("ctx", {}).get("error")
    message = str(cause) if isinstance(cause, Exception) else fault["msg"]
    if isinstance(cause, InputError):
        location, message = (*location, cause.field), cause.message
    if fault["type"] == "extra_forbidden":
        message = "there is no such field; check its spelling"
    if fault.get("ctx", {}).get("pattern") == get_args(Name)[1].pattern:
        message = "a name is a letter or digit, and then any of A-Z, a-z, 0-9, _, ., + and -"
    field = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:100]}" for step in location)
    return InputError(field.removeprefix(".") or "input", message)
