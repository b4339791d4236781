"""Whether a job fits the memory of the workers and the free disk, and how a node shares what it has."""

from pydantic import ByteSize
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from models_store.store import Change
from models_store.tables import UNFINISHED, Job, Worker
from polyrdm.errors import InputError

CRASH_LOOP = 2


def most_memory(session: Session, queue: str | None) -> int | None:
    """That of the queue's largest worker, or None while it has no worker."""
    return session.scalar(select(func.max(Worker.memory_bytes)).where(Worker.queue == queue))


def live_workers(session: Session, now: ColumnElement[float]) -> dict[str, int]:
    """By queue. One that keeps crashing does not count."""
    live = select(Worker.queue, func.count()).where(Worker.expires > now, Worker.crashes < CRASH_LOOP)
    return dict(session.execute(live.group_by(Worker.queue)).all())


def check_fits(change: Change, job: Job, memory_bytes: int | None) -> None:
    if memory_bytes is not None and job.memory_bytes > memory_bytes:
        raise InputError(
            "memory",
            f"the job needs about {readable(job.memory_bytes)}, and the largest worker has "
            f"{readable(memory_bytes)}; make the job smaller, or start a worker with a larger --memory",
        )
    if job.disk_bytes > (free := change.files.free_bytes()):
        raise InputError(
            "disk",
            f"the job needs about {readable(job.disk_bytes)}, and {readable(free)} is free; "
            "make the job smaller, or free some space",
        )


def memory_in_use(session: Session, node: str) -> int:
    running = select(func.sum(Job.memory_bytes)).join(Worker, Worker.id == Job.worker)
    return int(session.scalar(running.where(Job.status == "running", Worker.node == node)) or 0)


def disk_promised(session: Session) -> int:
    running = select(func.sum(Job.disk_bytes)).where(Job.status == "running", Job.lease.is_not(None))
    return int(session.scalar(running) or 0)


def threads_for_a_job(session: Session, worker: Worker, threads: int) -> int:
    """A lone calculation gets all of its node's threads; many calculations divide them."""
    peers = select(func.count()).where(Worker.node == worker.node, Worker.queue == worker.queue)
    jobs = select(Job.id).where(Job.status.in_(UNFINISHED), Job.queue == worker.queue)
    at_once = len(session.scalars(jobs.limit(session.scalar(peers))).all())
    return max(1, threads // max(1, at_once))


def readable(size: int) -> str:
    return ByteSize(size).human_readable(decimal=True, separator=" ")
