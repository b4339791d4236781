"""Model files that go from one service to another, with what a registry knew of them."""

import shutil
from pathlib import Path
from typing import Annotated

import h5py
from pydantic import Field, StringConstraints

from polyrdm.cost import Cost
from polyrdm.errors import InputError
from polyrdm.hdf5 import open_hdf5, reading, text_attribute
from polyrdm.model import CALIBRATED, FORMAT, Metrics, Model, ModelInfo
from polyrdm.models import load_model, read_info
from polyrdm.types import Name, Spec

_MOST_INFLATION, _MOST_TEXT = 20, 10**7
"""The first is of a file's arrays over its size."""


class Source(Spec):
    name: Name
    sha256: Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")]


class History(Spec):
    """`datasets` are those that it was trained on, in the order of its description, if they are known."""

    datasets: list[Source] = Field([], max_length=100)
    evaluations: list[Metrics] = Field([], max_length=10_000)


def write_with_history(source: Path, history: History, target: Path) -> None:
    with h5py.File(shutil.copyfile(source, target), "r+", locking=False) as file:
        file.attrs["history"] = history.model_dump_json()


def inspected(path: Path) -> tuple[ModelInfo, History, Cost]:
    """What anyone's file says of itself, and the cost of `verified`. No array is read."""
    with open_hdf5(path, FORMAT, CALIBRATED, "model") as file, reading("model"):
        sizes: list[int] = []
        file.visititems(lambda _, item: sizes.append(item.nbytes if isinstance(item, h5py.Dataset) else 0))
        if sum(sizes) > _MOST_INFLATION * path.stat().st_size + 10**8:
            raise InputError("model", "its arrays declare far more than the file holds; use an intact copy")
        if len(text_attribute(file, "info", "model")) > _MOST_TEXT:
            raise InputError("model", "its description is too long to be a model's; use an intact copy")
        history = History.model_validate_json(file.attrs.get("history", "{}"))
    return read_info(path), history, Cost(1e-8 * sum(sizes), 10**9 + 4 * sum(sizes))


def verified(path: Path) -> Model:
    model = load_model(path)
    try:
        model.verify()
    except Exception as error:
        raise InputError("model", "its parts do not fit together; export it again") from error
    return model
