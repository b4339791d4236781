"""What every route that makes a job shares: choosing a queue, idempotency, `?wait` and the answer."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel
from pydantic_core import to_json
from sqlalchemy.orm import Session

from app.api.service import Service
from app.api.views import JobView, job_view
from models_store import catalog
from models_store.files import StoredFile
from models_store.jobs import actions
from models_store.settings import Queue
from models_store.tables import Job, Json, new_id
from polyrdm.cost import Cost
from polyrdm.subject import Subject
from polyrdm.types import Spec

LONGEST_WAIT = 3600
QUICK = Cost(seconds=0.5, memory_bytes=10**9)
"""The most that a job on the fast queue may cost: it runs in the worker itself and cannot be interrupted."""
_LARGEST_INTEGER = 2**62

Wait = Annotated[
    float,
    Query(
        ge=0,
        allow_inf_nan=False,
        description=f"Seconds to hold the answer until the job ends; more than {LONGEST_WAIT} is cut to that",
    ),
]
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        pattern=r"^[ -~]+$",
        max_length=255,
        description="A repeat of the request with the same key gets the same answer, and makes nothing new",
    ),
]


@dataclass(frozen=True)
class Plan:
    """A checked job. `spec` is what `worker.kinds.<kind>` reads; `Job` explains the other fields."""

    kind: str
    label: str
    spec: Json
    cost: Cost
    queue: Queue | None = None
    """By default `fast` or `heavy`, by cost."""
    uses: Sequence[str] = ()
    makes: str | None = None
    fingerprint: str | None = None
    file: StoredFile | None = None
    rows: Sequence[Plan] = ()

    def columns(self) -> Json:
        quick = self.cost.seconds <= QUICK.seconds and self.cost.memory_bytes <= QUICK.memory_bytes
        return {
            "id": new_id(),
            "kind": self.kind,
            "label": self.label,
            "spec": self.spec,
            "queue": None if self.rows else self.queue or ("fast" if quick else "heavy"),
            "memory_bytes": min(int(self.cost.memory_bytes), _LARGEST_INTEGER),
            "disk_bytes": min(int(self.cost.disk_bytes), _LARGEST_INTEGER),
            "uses": list(self.uses),
            "makes": self.makes,
            "fingerprint": self.fingerprint,
            "file": self.file,
            "total": len(self.rows) or 1,
        }


def checksum(*values: object) -> str:
    return hashlib.sha256(to_json(values)).hexdigest()


@dataclass(frozen=True)
class Submission:
    service: Service
    path: str
    wait: float
    key: str | None

    async def __call__[S: Spec](self, request: S, plan: Callable[[Session, S], Plan]) -> Response:
        """`plan` checks the request against the registry. It runs in a thread."""
        return await self.answer(await run_in_threadpool(self.accept, request, plan))

    def accept[S: Spec](self, request: S, plan: Callable[[Session, S], Plan], attachment: str = "") -> Job:
        identity = checksum(self.path, request, attachment) if self.key else ""
        with self.service.store.read() as session:
            if earlier := actions.repeated(session, self.key, identity):
                return earlier
            subject = (
                catalog.bound(session, self.service.store.files, request)
                if isinstance(request, Subject)
                else request
            )
            planned = plan(session, subject)
        new = Job(**planned.columns())
        rows = [row.columns() | {"position": position} for position, row in enumerate(planned.rows)]
        with self.service.store.write() as change:
            job = actions.submit(change, new, rows, self.key, identity)
        if job is new:
            self.service.reconciler.announce(job)
        return job

    async def answer(self, job: Job) -> Response:
        job = await after_waiting(self.service, job, self.wait)
        return job_response(job, 200 if job.ended else 202)


async def after_waiting(service: Service, job: Job, seconds: float) -> Job:
    if job.ended or seconds == 0:
        return job
    ended = await service.watcher.wait(job.id, min(seconds, LONGEST_WAIT))
    return ended or await read_job(service, job.id)


async def read_job(service: Service, job_id: str) -> Job:
    def read() -> Job:
        with service.store.read() as session:
            return actions.find(session, job_id)

    return await run_in_threadpool(read)


def job_response(job: Job, status: int = 200) -> Response:
    return Response(
        job_view(job).model_dump_json(), status, {"Location": f"/v1/jobs/{job.id}"}, "application/json"
    )


def job_route(result: type[BaseModel]) -> dict[str, Any]:
    """The options of a route that makes a job with this result."""
    answer = JobView[result]  # type: ignore[valid-type]
    return {
        "response_model": answer,
        "response_description": "The job, which has ended",
        "responses": {202: {"model": answer, "description": "The job, which is unfinished"}},
    }


async def _submission(request: Request, wait: Wait = 0, key: IdempotencyKey = None) -> Submission:
    return Submission(request.app.state.service, request.scope["path"], wait, key)


Submit = Annotated[Submission, Depends(_submission)]
