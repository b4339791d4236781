"""Following, cancelling, retrying and deleting jobs."""

from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse
from sqlalchemy import Text, cast, select
from sqlalchemy.orm import defer

from app.api.sending import Download
from app.api.service import Service, TheService, TheStore
from app.api.submission import Wait, after_waiting, job_response, read_job
from app.api.views import AnyJob, Page, Paged, Status, job_summary
from models_store.jobs import actions
from models_store.tables import Job, Json
from polyrdm.types import Name

router = APIRouter(tags=["jobs"])

LOG_TAIL_BYTES = 2**20


@router.get("/v1/jobs", summary="List the jobs, newest first")
def list_jobs(
    store: TheStore,
    paging: Paged,
    status: Status | None = None,
    kind: Name | None = None,
    uses: Annotated[Name | None, Query(description="The id of a structure, dataset or model")] = None,
) -> Page[AnyJob]:
    filters = {name: value for name, value in {"status": status, "kind": kind}.items() if value}
    query = select(Job).filter_by(parent_id=None, **filters).options(defer(Job.spec))
    query = query.where(cast(Job.uses, Text).contains(f'"{uses}"', autoescape=True)) if uses else query
    with store.read() as session:
        return paging.page(session, query, Job.id, job_summary)


@router.get("/v1/jobs/{id}", summary="Show a job, or wait for it to end", response_model=AnyJob)
async def get_job(id: Name, service: TheService, wait: Wait = 0) -> Response:
    return await job_response(service, await after_waiting(service, await read_job(service, id), wait))


@router.get(
    "/v1/jobs/{id}/request",
    summary="Show what a job was asked, with names and defaults resolved",
    response_model=dict[str, Any],
)
def get_request(id: Name, store: TheStore) -> Json | Response:
    with store.read() as session:
        if (job := actions.find(session, id)).spec_file is None:
            return job.spec
    return Download(store.files.checked(job.spec_file, f"job {id}"), media_type="application/json")


@router.get(
    "/v1/jobs/{id}/rows", summary="List the rows of a dataset or learning job, which are jobs of their own"
)
def list_rows(id: Name, store: TheStore, paging: Paged, status: Status | None = None) -> Page[AnyJob]:
    with store.read() as session:
        query = (
            select(Job).filter_by(parent_id=actions.find(session, id).id, kind="row").options(defer(Job.spec))
        )
        query = query.filter_by(status=status) if status else query
        return paging.page(session, query, Job.id, job_summary, newest_first=False)


@router.get(
    "/v1/jobs/{id}/log", summary="Show each attempt's error and PySCF's log", response_class=PlainTextResponse
)
def get_log(id: Name, store: TheStore) -> str:
    with store.read() as session:
        job = actions.find(session, id)
    endings = [attempt["error"] or "succeeded" for attempt in job.attempts]
    sections = []
    for number, ending in enumerate(endings + ["running"] * (job.lease_expires is not None)):
        log = store.files.log(job.id, number)
        text = _tail(log) if log.exists() else ""
        sections.append(f"=== attempt {number + 1}: {ending}\n{text}")
    return "".join(sections) if job.queue else f"Its rows have the logs: GET /v1/jobs/{job.id}/rows\n"


@router.post(
    "/v1/jobs/{id}/cancel", summary="Stop a job; one that has ended stays as it is", response_model=AnyJob
)
async def cancel_job(id: Name, service: TheService) -> Response:
    def cancel() -> Job:
        with service.store.write() as change:
            return actions.cancel(change, id)

    return await job_response(service, await run_in_threadpool(cancel))


@router.post("/v1/jobs/{id}/retry", summary="Run a failed or cancelled job again", response_model=AnyJob)
async def retry_job(id: Name, service: TheService, wait: Wait = 0) -> Response:
    """Rows and parts that succeeded are kept."""
    job = await run_in_threadpool(_retry, service, id)
    return await job_response(service, await after_waiting(service, job, wait))


@router.delete(
    "/v1/jobs/{id}", summary="Delete a job that has ended, with its result and logs", status_code=204
)
def delete_job(id: Name, store: TheStore) -> None:
    with store.write() as change:
        actions.remove(change, id)


def _tail(log: Path) -> str:
    with log.open("rb") as stream:
        stream.seek(max(log.stat().st_size - LOG_TAIL_BYTES, 0))
        return stream.read(LOG_TAIL_BYTES).decode(errors="replace")


def _retry(service: Service, job_id: str) -> Job:
    with service.store.write() as change:
        job = actions.retry(change, job_id)
    service.reconciler.announce(job)
    return job
