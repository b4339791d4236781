"""What the service does with a model, done here and now. `Client` has methods of the same names."""

from pathlib import Path
from typing import Any

from polyrdm import mechanics
from polyrdm.errors import InputError
from polyrdm.model import Model
from polyrdm.models import load_model
from polyrdm.prediction import run_prediction
from polyrdm.requests import BatchSpec, PredictionSpec, RelaxationSpec, takes
from polyrdm.result import Result
from polyrdm.result.file import ResultFile


def load_result(path: Path | str, row: int = 0) -> Result:
    """The result in an h5 file, or one conformation of a batch."""
    with ResultFile(path) as file:
        return file.result(row)


@takes(PredictionSpec, but="conformations")
def predict(model: Model | Path | str, **fields: Any) -> Result:
    """A chain's density matrices. The `properties` asked for are in the result's `summary`."""
    if (spec := PredictionSpec.checked(fields)).conformations is not None:
        raise InputError("conformations", "predict returns one result; call it with the distances of each")
    return run_prediction(load_model(model), spec).result()


@takes(RelaxationSpec)
def relax(model: Model | Path | str, **fields: Any) -> Result:
    """The prediction at the least energy: free, at a `length` in ångström, or under `tension_nn`."""
    return mechanics.run_relaxation(load_model(model), RelaxationSpec.checked(fields)).result()


@takes(mechanics.ScanSpec)
def scan(model: Model | Path | str, **fields: Any) -> dict[str, Any]:
    """Energy and force at each of `strains`, with the distances relaxed."""
    return mechanics.scan(load_model(model), mechanics.ScanSpec.checked(fields))


@takes(BatchSpec)
def energies(model: Model | Path | str, **fields: Any) -> dict[str, Any]:
    """The local energy and its gradient, with no matrix predicted."""
    return mechanics.energies(load_model(model), BatchSpec.checked(fields))
