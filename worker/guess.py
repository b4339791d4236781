"""Where an SCF starts. The service knows models and finished neighbours; a plain script does not."""

from contextlib import suppress
from functools import partial

from sqlalchemy import select

from models_store.tables import Job, ModelRecord
from polyrdm.chain import Chain
from polyrdm.dataset import Dataset
from polyrdm.errors import CalculationError, InputError
from polyrdm.level import Level
from polyrdm.prediction import predict
from polyrdm.reference import Reference, run_reference
from polyrdm.types import Floats
from worker.attempt import Attempt

_MODELS_TRIED = 3
_NEIGHBOURS_TRIED = 20


def reference_from_best_start(
    attempt: Attempt, chain: Chain, level: Level, cumulant_range: int | None
) -> tuple[Reference, str]:
    """The converged reference, and what its SCF started from."""
    run = partial(
        run_reference, chain, level, cumulant_range, log=attempt.log, gpu=attempt.store.settings.gpu
    )
    if start := _prediction(attempt, chain, level) or _neighbour(attempt, chain):
        with suppress(CalculationError):
            return run(start[1]), start[0]
    return run(), "atomic densities"


def _prediction(attempt: Attempt, chain: Chain, level: Level) -> tuple[str, Floats] | None:
    """From a model with the same orbitals that vouches for this chain; the same method is best."""
    candidates = select(ModelRecord.id, ModelRecord.name, ModelRecord.level).where(
        ModelRecord.family == chain.family.name,
        ModelRecord.level["basis"].as_string() == level.basis,
        ModelRecord.level["cartesian"].as_boolean() == level.cartesian,
        ModelRecord.level["method"].as_string() != "ccsd",
    )
    with attempt.store.read() as session:
        models = list(session.execute(candidates.order_by(ModelRecord.shipped.desc(), ModelRecord.id.desc())))
    models.sort(key=lambda model: model.level["method"] != (level.method if level.functional else "hf"))
    for model in models[:_MODELS_TRIED]:
        with suppress(InputError, CalculationError):
            return f"model {model.name}", predict(attempt.model(model.id), chain, purify=True).rdm1.dense()
    return None


def _neighbour(attempt: Attempt, chain: Chain) -> tuple[str, Floats] | None:
    """From the nearest of the dataset's last few finished rows."""
    if attempt.job.parent_id is None:
        return None
    finished = select(Job).filter_by(parent_id=attempt.job.parent_id, kind="row", status="succeeded")
    with attempt.store.read() as session:
        rows = session.scalars(finished.order_by(Job.finished.desc()).limit(_NEIGHBOURS_TRIED)).all()
    alike = [row for row in rows if tuple(row.spec["sequence"]) == chain.sequence]
    row = min(alike, key=lambda row: ((row.spec["distances"] - chain.distances) ** 2).sum(), default=None)
    if row is None or row.file is None or not attempt.store.files.intact(row.file):
        return None
    with Dataset(attempt.store.files.path(row.file.name)) as neighbour:
        return f"row {row.position}", neighbour.rdm1(0)
