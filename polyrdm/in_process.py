"""What the service does with a model, done here and now. `Client` has methods of the same names."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Unpack

from polyrdm import mechanics, prediction
from polyrdm.arguments import (
    EnergyArguments,
    PredictionArguments,
    RelaxationArguments,
    ScanArguments,
    validated,
)
from polyrdm.errors import InputError
from polyrdm.learning.model import Model
from polyrdm.learning.shipped import shipped_model, shipped_models
from polyrdm.result import Result, ResultFile


def load_model(model: Model | Path | str) -> Model:
    """A shipped model by its name, or a model file by its path."""
    if isinstance(model, Model):
        return model
    if isinstance(model, str) and (model.lower() in shipped_models() or not Path(model).is_file()):
        return shipped_model(model)
    return Model.load(model)


def load_result(path: Path | str, row: int = 0) -> Result:
    """The result in an h5 file, or one conformation of a batch."""
    with ResultFile(path) as file:
        if not 0 <= row < (file.batch or 1):
            raise InputError("row", f"the result has no such conformation; give 0 to {(file.batch or 1) - 1}")
        return file.result(row)


def predict(model: Model | Path | str, **arguments: Unpack[PredictionArguments]) -> Result:
    """A chain's density matrices. The `properties` asked for are in the result's `summary`."""
    model, spec = load_model(model), validated(prediction.PredictionSpec, arguments)
    if spec.conformations is not None:
        raise InputError("conformations", "predict returns one result; call it with the distances of each")
    prediction.check_prediction(model.info, spec)
    return prediction.predict(model, spec.build(model.family), spec.purify, spec.extrapolate, spec.properties)


def relax(model: Model | Path | str, **arguments: Unpack[RelaxationArguments]) -> Result:
    """The prediction at the least energy: free, at a `length` in ångström, or under `tension_nn`."""
    model, spec = load_model(model), validated(mechanics.RelaxationSpec, arguments)
    with TemporaryDirectory() as folder:
        summary = mechanics.write_relaxation(model, spec, path := Path(folder, "result.h5"))
        return replace(load_result(path), summary=summary)


def scan(model: Model | Path | str, **arguments: Unpack[ScanArguments]) -> dict[str, Any]:
    """Energy and force at each of `strains`, with the distances relaxed."""
    return mechanics.scan(load_model(model), validated(mechanics.ScanSpec, arguments))


def energies(model: Model | Path | str, **arguments: Unpack[EnergyArguments]) -> dict[str, Any]:
    """The local energy and its gradient, with no matrix predicted."""
    return mechanics.energies(load_model(model), validated(mechanics.EnergySpec, arguments))
