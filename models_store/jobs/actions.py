"""What users do to jobs: submit, cancel, retry and delete them."""

import time
from collections.abc import Sequence

from sqlalchemy import delete, func, insert, or_, select, update
from sqlalchemy.orm import Session, defer

from models_store import catalog
from models_store.errors import Busy, Conflict, NotFound
from models_store.jobs import capacity, lifecycle
from models_store.store import Change
from models_store.tables import (
    DatasetRecord,
    IdempotencyKey,
    Job,
    Json,
    ModelRecord,
    StructureRecord,
)
from polyrdm.errors import InputError


def find(session: Session, job_id: str) -> Job:
    if job := session.get(Job, job_id, options=[defer(Job.spec)]):
        return job
    raise NotFound("id", f"there is no job {job_id}; GET /v1/jobs lists those that there are")


def repeated(session: Session, key: str | None, request: str) -> Job | None:
    """The job that an earlier request with this idempotency key made. `request` is a checksum."""
    if key is None or (earlier := session.get(IdempotencyKey, key)) is None:
        return None
    if earlier.request != request:
        raise InputError("Idempotency-Key", "it was used for a different request; choose a new key")
    return find(session, earlier.job_id)


def submit(change: Change, job: Job, rows: Sequence[Json], key: str | None, request: str) -> Job:
    """Add a job and its rows, unless an earlier job already answers the request."""
    if earlier := repeated(change.session, key, request):
        return earlier
    accepted = _twin(change, job) or _add(change, job, rows)
    if key is not None:
        change.session.add(IdempotencyKey(key=key, request=request, job_id=accepted.id))
    return accepted


def _twin(change: Change, job: Job) -> Job | None:
    if job.fingerprint is None:
        return None
    for twin in change.session.scalars(select(Job).filter_by(fingerprint=job.fingerprint)):
        if not twin.ended or (twin.file and change.files.intact(twin.file)):
            return twin
    return None


def _add(change: Change, job: Job, rows: Sequence[Json]) -> Job:
    session = change.session
    _admit(change, job, rows[0]["queue"] if rows else job.queue, max(len(rows), 1))
    session.add(job)
    session.flush()
    if rows:
        session.execute(insert(Job), [row | {"parent_id": job.id} for row in rows])
    return job


def _admit(change: Change, job: Job, queue: str | None, count: int) -> None:
    """Refuse a job that would put `count` more on a queue, unless its name is free and there is room."""
    session = change.session
    catalog.check_available(session, job)
    capacity.check_fits(change, job, None if queue == "fast" else capacity.most_memory(session, queue))
    queued = session.execute(select(func.count()).where(Job.status == "queued", Job.queue == queue))
    if (waiting := queued.scalar_one()) + count > change.settings.max_queued:
        raise Busy(
            "queue",
            f"{waiting} jobs wait on the {queue} queue, and its limit is {change.settings.max_queued}; "
            "submit fewer, or submit again when some have ended",
        )


def cancel(change: Change, job_id: str) -> Job:
    """Finished rows are kept for a retry."""
    if not (job := _whole(change.session, job_id)).ended:
        lifecycle.stop(change, job, "cancelled")
    return job


def retry(change: Change, job_id: str) -> Job:
    """Queue a failed or cancelled job again; of its rows or parts, only those that did not succeed."""
    session = change.session
    job = _whole(session, job_id)
    if job.status == "succeeded":
        raise Conflict("id", f"job {job.id} succeeded; only a failed or cancelled job can be retried")
    if not job.ended:
        return job
    if job.result and session.get(DatasetRecord, job.result["dataset"]) is None:
        raise Conflict("id", "the dataset that held this job's finished rows was deleted; submit it again")
    _check_again(change, job)
    session.execute(delete(Job).where(Job.parent_id == job.id, Job.kind.in_(lifecycle.GATHERERS)))
    session.execute(
        update(Job)
        .where(lifecycle.with_children(job), Job.status != "succeeded")
        .values(status="queued", tries=0, error=None, finished=None, expires=None)
    )
    if job.queue is None:
        lifecycle.merge_when_ready(change, job)
    return job


def _check_again(change: Change, job: Job) -> None:
    """What was checked at submission may have changed since."""
    session = change.session
    # Rows that are in the dataset already have given up their files.
    unmerged = or_(Job.status != "succeeded", Job.file.is_not(None))
    rows = session.scalars(select(Job).filter_by(parent_id=job.id, kind="row").where(unmerged)).all()
    for used in {used for member in (job, *rows) for used in member.uses}:
        if not (any(session.get(table, used) for table in (DatasetRecord, ModelRecord, StructureRecord))):
            raise Conflict("id", "something that this job uses was deleted; submit it again")
    _admit(change, job, job.queue or lifecycle.queue_of_children(job), max(len(rows), 1))
    if rows and (dataset := session.get(DatasetRecord, job.uses[0] if job.uses else job.id)):
        catalog.check_new_rows(change.files, dataset, [row.spec for row in rows], "id")


def remove(change: Change, job_id: str) -> None:
    """Delete a job with its result and logs. A dataset or model that it made stays."""
    job = _whole(change.session, job_id)
    if not job.ended:
        raise Conflict("id", f"job {job.id} is {job.status}; cancel it first")
    for member in change.session.scalars(
        select(Job).where(lifecycle.with_children(job)).options(defer(Job.spec))
    ):
        for file in (member.file, member.spec_file, member.result_file):
            change.discard(file)
        change.obsolete += [change.files.log(member.id, number) for number in range(len(member.attempts))]
    change.obsolete.append(change.files.downloads / job.id)
    change.session.delete(job)


def expire_files(change: Change) -> None:
    for job in change.session.scalars(select(Job).where(Job.expires < time.time()).limit(200)).all():
        change.discard(job.file)
        change.obsolete.append(change.files.downloads / job.id)
        job.file, job.expires, job.expired = None, None, True


def _whole(session: Session, job_id: str) -> Job:
    if (job := find(session, job_id)).parent_id is not None:
        raise Conflict("id", f"this is a part of job {job.parent_id}; give that job's id")
    return job
