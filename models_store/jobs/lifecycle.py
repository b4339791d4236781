"""How attempts and jobs end, and how a parent follows its children."""

import time

from sqlalchemy import ColumnElement, func, or_, select, update

from models_store.errors import Problem
from models_store.store import Change
from models_store.tables import UNFINISHED, Job

KEPT_FOR_EVER = ("reference", "row")
ROWS = ("row", "part")
_GATHERING = {
    "dataset": ("merge", "reference"),
    "prediction": ("join", "heavy"),
    "trajectory": ("join", "heavy"),
    "learning": ("lesson", "heavy"),
}
"""By the parent's kind: the kind and the queue of the child that follows its rows."""
GATHERERS = [kind for kind, _ in _GATHERING.values()]


def close_attempt(job: Job, error: str | None) -> None:
    attempt = {"worker": job.worker, "started": job.started, "finished": time.time(), "error": error}
    job.attempts = [*job.attempts, attempt]
    job.lease_expires = None


def revoke(change: Change, job: Job, reason: str) -> None:
    """End the running attempt, so that nothing it has computed or will compute can be stored."""
    assert job.lease is not None
    discard_attempt(change, job.lease)
    close_attempt(job, reason)
    job.lease = None


def discard_attempt(change: Change, lease: str) -> None:
    change.obsolete += [change.files.path(lease), change.files.path(f"{lease}.json")]


def try_again(change: Change, job: Job, reason: str) -> None:
    """After a fault that need not happen twice."""
    if job.tries < change.settings.max_attempts:
        job.status = "queued"
    else:
        detail = f"the job was stopped after {job.tries} attempts; the last one ended because {reason}"
        end(change, job, "failed", Problem.of(500, detail))


def end(change: Change, job: Job, status: str, problem: Problem | None = None) -> None:
    job.status, job.finished = status, time.time()
    job.error = problem.model_dump() if problem else None
    if job.file is not None and job.kind not in KEPT_FOR_EVER:
        job.expires = job.finished + change.settings.prediction_days * 86400
    if job.parent_id is None:
        return
    parent = change.session.get_one(Job, job.parent_id)
    if job.kind == "part" and problem:
        stop(change, parent, "failed", problem)
    elif job.kind in GATHERERS and (problem or job.result):
        parent.file, job.file, job.expires = job.file, None, None
        parent.result_file, job.result_file = job.result_file, None
        _conclude(change, parent, job.result, problem)
    else:
        parent.done += job.kind in ROWS and status == "succeeded"
        merge_when_ready(change, parent)


def stop(change: Change, job: Job, status: str, problem: Problem | None = None) -> None:
    """End a job and cancel its unfinished children. Workers notice that their leases are gone, and stop."""
    leased = select(Job).where(with_children(job), Job.status == "running", Job.lease.is_not(None))
    for running in change.session.scalars(leased).all():
        revoke(change, running, "cancelled")
    change.session.execute(
        update(Job)
        .where(Job.parent_id == job.id, Job.status.in_(UNFINISHED))
        .values(status="cancelled", finished=time.time())
    )
    end(change, job, status, problem)


def with_children(job: Job) -> ColumnElement[bool]:
    return or_(Job.id == job.id, Job.parent_id == job.id)


def queue_of_children(parent: Job) -> str:
    return "heavy" if parent.kind in ("prediction", "trajectory") else "reference"


def merge_when_ready(change: Change, parent: Job) -> None:
    """Once no row is left to compute, queue the one job that gathers them. A lesson may add more."""
    session, children = change.session, select(Job).where(Job.parent_id == parent.id)
    if session.scalar(children.where(Job.status.in_(UNFINISHED)).limit(1)):
        return
    if parent.done == 0 and parent.kind != "learning":
        _conclude(change, parent, None, None)
        return
    kind, queue = _GATHERING[parent.kind]
    merge = Job(kind=kind, label=parent.label, spec={}, queue=queue, memory_bytes=parent.memory_bytes)
    merge.parent_id = parent.id
    session.add(merge)


def _conclude(change: Change, parent: Job, result: dict[str, object] | None, problem: Problem | None) -> None:
    failed = (Job.parent_id == parent.id, Job.status == "failed", Job.kind == "row")
    first = change.session.scalar(select(Job).where(*failed).order_by(Job.position).limit(1))
    if problem is None and first is not None and parent.kind == "dataset":
        cause = Problem.model_validate(first.error)
        count = change.session.scalar(select(func.count()).where(*failed))
        problem = Problem.of(
            cause.status,
            f"{count} of {parent.total} rows failed, and the finished rows are kept; "
            f"row {first.position} (job {first.id}): {cause.detail}",
        )
    parent.result = result or parent.result
    end(change, parent, "failed" if problem else "succeeded", problem)
