from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import defer

from models_store import catalog
from models_store.jobs import products
from models_store.jobs.leases import Outcome
from models_store.jobs.specs import LearningRequest, calculation_spec
from models_store.tables import DatasetRecord, Job, new_id
from polyrdm.dataset import Dataset
from polyrdm.learning.course import Course, Step
from polyrdm.reference.cost import reference_cost
from worker.attempt import Attempt


def run(attempt: Attempt) -> Outcome:
    """One step of a learning job: fit its rows so far, and add the next ones or else the model."""
    files, spec = attempt.store.files, attempt.subject(LearningRequest, of_parent=True)
    with attempt.store.read() as session:
        parent = session.get_one(Job, attempt.job.parent_id)
        query = select(Job).filter_by(parent_id=parent.id, kind="row").options(defer(Job.spec))
        rows = session.scalars(query.order_by(Job.position)).all()
        earlier = [catalog.find(session, DatasetRecord, dataset) for dataset in spec.datasets]
    if damaged := [row.id for row in rows if row.file and not files.intact(row.file)]:
        return Outcome(register=partial(products.recompute_rows, damaged))

    course = Course(spec, [files.checked(each.file, f"dataset {each.name}") for each in earlier])
    ended = [files.path(row.file.name) if row.file else str((row.error or {})["detail"]) for row in rows]
    before, merged = (parent.outlook or {}).get("rmse"), attempt.scratch / f"{new_id()}.h5"
    step = course.next_step(ended, before, merged, attempt.progress) if rows else course.first_step()
    if step.model:
        return _finished(attempt, spec.name, step, merged, rows)
    more = []
    for position, fragment in enumerate(step.fragments, len(rows)):
        row = Job(kind="row", label=fragment.name, spec=calculation_spec(fragment, course.level, None))
        row.parent_id, row.position, row.queue = parent.id, position, "reference"
        row.memory_bytes = reference_cost(fragment, course.level).memory_bytes
        more.append(row)
    outlook = course.outlook(step, len(rows) + len(more), _pace(rows[1:]), attempt.store.settings.threads)
    return Outcome(register=partial(products.add_round, parent.id, more, asdict(outlook)))


def _finished(attempt: Attempt, name: str, step: Step, merged: Path, rows: Sequence[Job]) -> Outcome:
    job = attempt.job.parent_id
    assert step.model and job
    step.model.save(attempt.output)
    with Dataset(merged) as references:
        file = attempt.store.files.keep(merged, merged.stem)
        dataset = products.dataset_record(job, f"{name[:80]}-references", references, file)
    model = products.model_record(name, step.model.info.model_dump(mode="json"), attempt.keep(), [dataset])
    model.id, result = job, {"model": job, "dataset": job} | step.summary(len(rows))
    return Outcome(result, register=partial(products.add_learned, dataset, model, [row.id for row in rows]))


def _pace(rows: Sequence[Job]) -> float | None:
    """The wall time for each, when the workers share them."""
    seconds = [row.finished - row.started for row in rows if row.finished and row.started]
    return sum(seconds) / len(seconds) / len({row.worker for row in rows}) if seconds else None
