"""Model files of any kind, and those that come with the package."""

from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter

from polyrdm.axial.info import AxialInfo
from polyrdm.axial.model import AxialModel
from polyrdm.errors import InputError, listed
from polyrdm.flexible.info import FlexibleInfo
from polyrdm.hdf5 import open_hdf5, reading, text_attribute
from polyrdm.model import CALIBRATED, FORMAT, Model, ModelInfo

FOLDER = Path(__file__).parent
_INFO = TypeAdapter[AxialInfo | FlexibleInfo](
    Annotated[AxialInfo | FlexibleInfo, Field(discriminator="method")]
)


def load_model(model: Model | Path | str) -> Model:
    """A shipped model by its name, or a model file by its path."""
    if isinstance(model, Model):
        return model
    if isinstance(model, str) and (model.lower() in shipped_models() or not Path(model).is_file()):
        return shipped_model(model)
    with open_hdf5(model, FORMAT, CALIBRATED, "model") as file, reading("model"):
        if isinstance(info := parsed_info(text_attribute(file, "info", "model")), AxialInfo):
            return AxialModel.read(file, info)
        from polyrdm.flexible.model import FlexibleModel  # The axial models are spared Numba's import.

        return FlexibleModel.read(file, info)


def read_info(path: Path | str) -> ModelInfo:
    """A model file's description, without its weights."""
    with open_hdf5(path, FORMAT, CALIBRATED, "model") as file, reading("model"):
        return parsed_info(text_attribute(file, "info", "model"))


@lru_cache(maxsize=64)
def parsed_info(text: str | bytes) -> AxialInfo | FlexibleInfo:
    return _INFO.validate_json(text)


def shipped_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(FOLDER.glob("*.h5"))}


@cache
def shipped_model(name: str) -> Model:
    paths = shipped_models()
    if name.lower() not in paths:
        raise InputError("model", f"no model {name[:100]!r} is shipped; there are {listed(paths)}")
    return load_model(paths[name.lower()])
