"""What the service does with a model, done here and now. `Client` has methods of the same names."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from polyrdm import mechanics
from polyrdm.errors import InputError
from polyrdm.family import Family
from polyrdm.model import Model
from polyrdm.models import load_model
from polyrdm.prediction import run_prediction
from polyrdm.requests import BatchSpec, LearningSpec, PredictionSpec, RelaxationSpec, TrajectorySpec, takes
from polyrdm.result import Result
from polyrdm.result.file import ResultFile
from polyrdm.structure.ensemble import Ensemble
from polyrdm.structure.reading import ensemble_of, read_structures
from polyrdm.subject import Subject
from polyrdm.table import Columns, columns
from polyrdm.tabulation import run_trajectory


def load_result(path: Path | str, row: int = 0) -> Result:
    """The result in an h5 file, or one conformation of a batch."""
    with ResultFile(path) as file:
        return file.result(row)


@takes(PredictionSpec, but="conformations")
def predict(model: Model | Path | str, **fields: Any) -> Result:
    """The density matrices of a chain or a structure. The `properties` asked for are in its `summary`."""
    if (spec := request(PredictionSpec, fields)).conformations is not None:
        raise InputError("conformations", "predict returns one result; call it with the distances of each")
    if spec.given and (count := len(spec.frames())) > 1:
        raise InputError(
            "structure", f"it has {count} frames; call predict with each of read_structures(path)"
        )
    return run_prediction(load_model(model), spec).result()


@takes(TrajectorySpec, but="matrices")
def trajectory(model: Model | Path | str, **fields: Any) -> Columns:
    """The `properties` of the frames that `select` picks, as arrays with a row for each."""
    return columns(run_trajectory(load_model(model), request(TrajectorySpec, fields)).summary)


@takes(RelaxationSpec)
def relax(model: Model | Path | str, **fields: Any) -> Result:
    """The prediction at the least energy: free, at a `length` in ångström, or under `tension_nn`."""
    return mechanics.run_relaxation(load_model(model), request(RelaxationSpec, fields)).result()


@takes(mechanics.ScanSpec)
def scan(model: Model | Path | str, **fields: Any) -> dict[str, Any]:
    """Energy and force at each of `strains`, with the distances relaxed."""
    return mechanics.scan(load_model(model), request(mechanics.ScanSpec, fields))


@takes(BatchSpec)
def energies(model: Model | Path | str, **fields: Any) -> dict[str, Any]:
    """The local energy and its gradient, with no matrix predicted."""
    return mechanics.energies(load_model(model), request(BatchSpec, fields))


@takes(LearningSpec)
def learn(
    output: Path | str,
    *,
    base: Path | str | None = None,
    datasets: Sequence[Path | str] = (),
    gpu: bool = False,
    **fields: Any,
) -> dict[str, Any]:
    """Learn the polymer of a `structure` or of `smiles`, and write its model to `output`.

    The references of `base`, a model that was learned so, and those in `datasets` are used too.
    """
    from polyrdm.learning.course import Course
    from polyrdm.learning.offline import references_of, run_course

    earlier = [Path(path) for path in datasets] + ([references_of(Path(base))] if base else [])
    for path in earlier:
        if not path.is_file():
            raise InputError("base" if base else "datasets", f"there is no file of references {path}")
    if base and Path(base).resolve() == Path(output).resolve():
        raise InputError("output", "it is the base model; give the new one another name")
    return run_course(Course(request(LearningSpec, fields), earlier), Path(output), gpu)


def request[S: Subject](kind: type[S], fields: dict[str, Any]) -> S:
    """With no service, `structure` may be a path or what `ensemble_of` takes, and `family` a `Family`."""
    structure, family = fields.get("structure"), fields.get("family")
    family = family if isinstance(family, Family) else None
    structure = (
        read_structures(structure)
        if isinstance(structure, Path | str)
        else ensemble_of(structure) or structure
    )
    names = ({"structure": "given"} if isinstance(structure, Ensemble) else {}) | (
        {"family": family.name} if family else {}
    )
    return kind.checked(fields | names).bound(lambda _: cast(Ensemble, structure), family)
