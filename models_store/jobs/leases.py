"""What workers do to jobs. A result can be stored only under the lease that claimed its job."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session, defer

from models_store.errors import Problem
from models_store.files import StoredFile
from models_store.jobs import capacity, lifecycle
from models_store.store import Change, check_version
from models_store.tables import Job, Json, Worker, new_id
from polyrdm.errors import InputError


@dataclass(frozen=True)
class Outcome:
    """What a job made. `file` becomes the job's own; `register` runs in the commit that ends the job."""

    result: Json = field(default_factory=dict)
    file: StoredFile | None = None
    register: Callable[[Change], None] | None = None
    result_file: StoredFile | None = None


@dataclass(frozen=True)
class Fault:
    """An attempt went wrong in a way that need not happen again. `reason` completes "because ..."."""

    reason: str


Ending = Outcome | Problem | Fault


class NoRoom(Exception):
    """The job fits this node, but not beside those that run on it now."""


def claim(change: Change, job_id: str, worker: Worker) -> Job | None:
    """The job under a new lease, or None if the message came twice or the job is not for this worker."""
    session = change.session
    check_version(session)
    job = session.get(Job, job_id)
    if job is None or job.status != "queued":
        return None
    if worker.queue != "fast" and not _admit(change, job, worker):
        return None
    job.status, job.started, job.worker, job.lease = "running", time.time(), worker.id, new_id()
    job.tries += 1
    job.lease_expires = change.now + change.settings.lease_seconds
    if job.parent_id is not None:
        parent = session.get_one(Job, job.parent_id)
        parent.status, parent.started = "running", parent.started or job.started
    return job


def _admit(change: Change, job: Job, worker: Worker) -> bool:
    largest = max(worker.memory_bytes, capacity.most_memory(change.session, job.queue) or 0)
    try:
        capacity.check_fits(change, job, largest)
    except InputError as error:
        lifecycle.end(change, job, "failed", Problem.refusing(error))
        return False
    if job.memory_bytes > worker.memory_bytes:
        return False
    if job.memory_bytes + capacity.memory_in_use(change.session, worker.node) > worker.memory_bytes:
        raise NoRoom
    if job.disk_bytes + capacity.disk_promised(change.session) > change.files.free_bytes():
        raise NoRoom
    return True


def is_held(session: Session, claimed: Job) -> bool:
    return session.scalar(select(Job.lease).where(Job.id == claimed.id)) == claimed.lease


def heartbeat(change: Change, worker: Worker, claimed: Job | None, progress: tuple[int, int] | None) -> None:
    """Show that a worker lives, and renew the lease on its job."""
    check_version(change.session)
    expires = change.now + change.settings.lease_seconds
    change.session.merge(worker).expires = expires
    if claimed is not None:
        counts = {"done": progress[0], "total": progress[1]} if progress else {}
        held = (Job.id == claimed.id, Job.lease == claimed.lease, Job.status == "running")
        change.session.execute(update(Job).where(*held).values(lease_expires=expires, **counts))


def finish(change: Change, claimed: Job, ending: Ending) -> bool:
    """Whether the lease was still held. It is safe to call again if the commit's answer was lost."""
    assert claimed.lease is not None
    job = change.session.get(Job, claimed.id, options=[defer(Job.spec)])
    if job is None or job.lease != claimed.lease:
        lifecycle.discard_attempt(change, claimed.lease)
        change.obsolete += [] if job else [change.files.log(claimed.id, len(claimed.attempts))]
        return False
    if job.status != "running":
        return True
    match ending:
        case Outcome():
            _succeed(change, job, ending)
        case Problem():
            lifecycle.revoke(change, job, ending.detail)
            change.discard(job.file)
            job.file = None
            lifecycle.end(change, job, "failed", ending)
        case Fault():
            _give_up(change, job, ending.reason)
    return True


def _succeed(change: Change, job: Job, outcome: Outcome) -> None:
    if outcome.register is not None:
        outcome.register(change)
    job.result, job.file, job.done = outcome.result, outcome.file, job.total
    job.result_file = outcome.result_file
    lifecycle.close_attempt(job, None)
    lifecycle.end(change, job, "succeeded")


def _give_up(change: Change, job: Job, reason: str) -> None:
    lifecycle.revoke(change, job, reason)
    lifecycle.try_again(change, job, reason)


def sign_on(change: Change, worker: Worker) -> None:
    """A worker that replaces a dead one takes its name, and so need not wait for its lease to run out."""
    forerunner = change.session.get(Worker, worker.id)
    worker.crashes = forerunner.crashes + 1 if forerunner else 0
    for job in _running(change, worker):
        _give_up(change, job, "its worker died")
    heartbeat(change, worker, None, None)


def sign_off(change: Change, worker: Worker) -> None:
    """Hand a worker's job back without counting the attempt."""
    for job in _running(change, worker):
        lifecycle.revoke(change, job, "its worker was stopped")
        job.status, job.tries = "queued", job.tries - 1
    change.session.execute(delete(Worker).where(Worker.id == worker.id))


def _running(change: Change, worker: Worker) -> list[Job]:
    return list(change.session.scalars(select(Job).filter_by(status="running", worker=worker.id)))


def expire(change: Change) -> None:
    """Take back the jobs of workers that have fallen silent, and forget those workers."""
    session = change.session
    for job in session.scalars(
        select(Job).where(Job.status == "running", Job.lease_expires < change.now)
    ).all():
        _give_up(change, job, "its worker fell silent, and its lease ran out")
    for worker in session.scalars(select(Worker).where(Worker.expires < change.now)).all():
        change.obsolete.append(change.files.scratch / worker.id)
        session.delete(worker)
