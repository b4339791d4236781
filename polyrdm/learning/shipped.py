"""The models that come with the package, named as their families."""

from functools import cache
from pathlib import Path

from polyrdm.errors import InputError, listed
from polyrdm.learning.model import Model

FOLDER = Path(__file__).parents[1] / "models"


def shipped_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(FOLDER.glob("*.h5"))}


@cache
def shipped_model(name: str) -> Model:
    paths = shipped_models()
    if name.lower() not in paths:
        raise InputError("model", f"no model {name[:100]!r} is shipped; there are {listed(paths)}")
    return Model.load(paths[name.lower()])
