"""Where an SCF starts. The service knows models; a plain script does not."""

from contextlib import suppress

from sqlalchemy import select

from models_store.tables import ModelRecord
from polyrdm.chain import Chain
from polyrdm.errors import CalculationError, InputError
from polyrdm.level import Level
from polyrdm.prediction import predict
from polyrdm.reference import Reference, run_reference
from polyrdm.structure import Structure
from polyrdm.types import Floats
from worker.attempt import Attempt

_MODELS_TRIED = 3


def reference_from_best_start(
    attempt: Attempt, structure: Structure, level: Level, cumulant_range: int | None
) -> tuple[Reference, str]:
    """The converged reference, and what its SCF started from."""
    name, guess = _prediction(attempt, structure, level) or ("atomic densities", None)
    return run_reference(
        structure, level, cumulant_range, guess, attempt.log, attempt.store.settings.gpu
    ), name


def _prediction(attempt: Attempt, structure: Structure, level: Level) -> tuple[str, Floats] | None:
    """From a model with the same orbitals that vouches for these atoms. One of their family is best."""
    candidates = select(ModelRecord.id, ModelRecord.name, ModelRecord.level, ModelRecord.family).where(
        ModelRecord.family.in_(["", structure.family.name if isinstance(structure, Chain) else ""]),
        ModelRecord.level["basis"].as_string() == level.basis,
        ModelRecord.level["cartesian"].as_boolean() == level.cartesian,
        ModelRecord.level["method"].as_string() != "ccsd",
    )
    with attempt.store.read() as session:
        models = list(session.execute(candidates.order_by(ModelRecord.shipped.desc(), ModelRecord.id.desc())))
    models.sort(
        key=lambda model: (
            not model.family,
            model.level["method"] != (level.method if level.functional else "hf"),
        )
    )
    for model in models[:_MODELS_TRIED]:
        with suppress(InputError, CalculationError):
            return f"model {model.name}", predict(
                attempt.model(model.id), structure, purify=True
            ).rdm1.dense()
    return None
