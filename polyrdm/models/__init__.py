"""Model files of any kind, and those that come with the package."""

from functools import cache, lru_cache
from pathlib import Path

from polyrdm.axial.info import AxialInfo
from polyrdm.axial.model import AxialModel
from polyrdm.errors import InputError, listed
from polyrdm.hdf5 import open_hdf5, reading, text_attribute
from polyrdm.model import FORMAT, VERSION, Model, ModelInfo

FOLDER = Path(__file__).parent


def load_model(model: Model | Path | str) -> Model:
    """A shipped model by its name, or a model file by its path."""
    if isinstance(model, Model):
        return model
    if isinstance(model, str) and (model.lower() in shipped_models() or not Path(model).is_file()):
        return shipped_model(model)
    with open_hdf5(model, FORMAT, VERSION, "model") as file, reading("model"):
        return AxialModel.read(file, parsed_info(text_attribute(file, "info", "model")))


def read_info(path: Path | str) -> ModelInfo:
    """A model file's description, without its weights."""
    with open_hdf5(path, FORMAT, VERSION, "model") as file, reading("model"):
        return parsed_info(text_attribute(file, "info", "model"))


@lru_cache(maxsize=64)
def parsed_info(text: str | bytes) -> AxialInfo:
    return AxialInfo.model_validate_json(text)


def shipped_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(FOLDER.glob("*.h5"))}


@cache
def shipped_model(name: str) -> Model:
    paths = shipped_models()
    if name.lower() not in paths:
        raise InputError("model", f"no model {name[:100]!r} is shipped; there are {listed(paths)}")
    return load_model(paths[name.lower()])
