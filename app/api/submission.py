"""What every route that makes a job shares: choosing a queue, idempotency, `?wait` and the answer."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from fastapi import Depends, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel
from pydantic_core import to_json
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.api.bodies import Later
from app.api.errands import SLIGHT
from app.api.sending import checked
from app.api.service import Service
from app.api.views import JobView, job_view
from models_store import catalog
from models_store.files import StoredFile
from models_store.jobs import actions, bulk
from models_store.settings import Queue, Settings
from models_store.store import Store
from models_store.tables import Job, Json, StructureRecord, new_id
from polyrdm.cost import Cost
from polyrdm.subject import Subject
from polyrdm.types import Spec

LONGEST_WAIT = 3600
COSTS_PATH = "/v1/costs/"
QUICK = Cost(seconds=0.5, memory_bytes=10**9)
"""The most that a job on the fast queue may cost: it runs in the worker itself and cannot be interrupted."""
MEDIUM_SECONDS = 20
_SECONDS_A_BYTE, _SECONDS_A_MONOMER = 1e-6, 1e-5
"""To check a request about an uploaded structure, or about a chain."""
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
    """By default `fast`, `medium` or `heavy`, by cost."""
    uses: Sequence[str] = ()
    makes: str | None = None
    fingerprint: str | None = None
    file: StoredFile | None = None
    rows: Sequence[Plan] = ()

    def columns(self) -> Json:
        quick = self.cost.seconds <= QUICK.seconds and self.cost.memory_bytes <= QUICK.memory_bytes
        slower = "medium" if self.cost.seconds <= MEDIUM_SECONDS else "heavy"
        return {
            "id": new_id(),
            "kind": self.kind,
            "label": self.label,
            "spec": self.spec,
            "queue": None if self.rows else self.queue or ("fast" if quick else slower),
            "memory_bytes": min(int(self.cost.memory_bytes), _LARGEST_INTEGER),
            "disk_bytes": min(int(self.cost.disk_bytes), _LARGEST_INTEGER),
            "uses": list(self.uses),
            "makes": self.makes,
            "fingerprint": self.fingerprint,
            "file": self.file,
            "total": len(self.rows) or 1,
        }


type Planner[S] = Callable[[Store, Session, S], Plan]
"""It may be sent to another process, so it must pickle."""


def checksum(*values: object) -> str:
    return hashlib.sha256(to_json(values)).hexdigest()


@dataclass(frozen=True)
class Submission:
    service: Service
    path: str
    wait: float
    key: str | None

    async def __call__[S: Spec](self, request: S, plan: Planner[S], seconds: float = 0) -> Response:
        """`plan` checks the request against the registry, which should take `seconds` beside reading it."""
        if isinstance(request, Subject):
            uploads = await run_in_threadpool(self._uploaded_bytes, request.ids) if request.ids else 0
            seconds += _SECONDS_A_BYTE * uploads + _SECONDS_A_MONOMER * (request.monomers or 0)
        settings = self.service.store.settings
        planned = partial(self.service.errands.run, seconds, _planned_apart, settings, request, plan)
        if self.path.startswith(COSTS_PATH):
            return Response(to_json((await planned()).cost), media_type="application/json")
        if seconds < SLIGHT:
            return self.answer(await run_in_threadpool(self.accept, request, plan))
        identity = self._identity(request)
        if earlier := await run_in_threadpool(self._earlier, identity):
            return self.answer(earlier)
        return self.answer(await run_in_threadpool(self._add, await planned(), identity))

    def accept[S: Spec](self, request: S, plan: Planner[S], attachment: str = "") -> Job:
        identity = self._identity(request, attachment)
        return self._earlier(identity) or self._add(_planned(self.service.store, request, plan), identity)

    def answer(self, job: Job) -> Response:
        service, wait = self.service, self.wait

        async def once_ended() -> Response:
            latest = await after_waiting(service, job, wait)
            return await job_response(service, latest, 200 if latest.ended else 202)

        return Later(once_ended)

    def _identity(self, request: Spec, attachment: str = "") -> str:
        return checksum(self.path, request, attachment) if self.key else ""

    def _earlier(self, identity: str) -> Job | None:
        with self.service.store.read() as session:
            return actions.repeated(session, self.key, identity)

    def _uploaded_bytes(self, ids: list[str]) -> int:
        with self.service.store.read() as session:
            files = session.scalars(select(StructureRecord.file).where(StructureRecord.id.in_(ids)))
            return sum(file.size for file in files)

    def _add(self, planned: Plan, identity: str) -> Job:
        store, new, job = self.service.store, Job(**planned.columns()), None
        rows = [row.columns() | {"position": position} for position, row in enumerate(planned.rows)]
        new.spec, new.spec_file = bulk.split(store.files, f"{new.id}-spec", new.spec)
        try:
            with store.write() as change:
                job = actions.submit(change, new, rows, self.key, identity)
        finally:
            if job is not new and new.spec_file:
                store.files.path(new.spec_file.name).unlink()
        if job is new:
            self.service.reconciler.announce(job)
        return job


def _planned[S: Spec](store: Store, request: S, plan: Planner[S]) -> Plan:
    with store.read() as session:
        subject = catalog.bound(session, store.files, request) if isinstance(request, Subject) else request
        return plan(store, session, subject)


def _planned_apart[S: Spec](settings: Settings, request: S, plan: Planner[S]) -> Plan:
    with closing((store := Store(settings)).database):
        return _planned(store, request, plan)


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


async def job_response(service: Service, job: Job, status: int = 200) -> Response:
    """A large result goes from its file to the client as it is."""
    view, headers = job_view(job), {"Location": f"/v1/jobs/{job.id}"}
    if (file := job.result_file) is None:
        return Response(view.model_dump_json(), status, headers, "application/json")
    path = await checked(service, file, f"job {job.id}")
    start = view.model_dump_json(exclude={"result"}).encode()[:-1] + b',"result":'

    def pieces() -> Iterator[bytes]:
        with path.open("rb") as stream:
            yield start
            yield from iter(partial(stream.read, 2**20), b"")
            yield b"}"

    headers["Content-Length"] = str(len(start) + file.size + 1)
    return StreamingResponse(pieces(), status, headers, "application/json")


def job_route(result: type[BaseModel]) -> dict[str, Any]:
    """The options of a route that makes a job with this result."""
    answer = JobView[result]  # type: ignore[valid-type]
    return {
        "response_model": answer,
        "response_description": "The job, which has ended",
        "responses": {202: {"model": answer, "description": "The job, which is unfinished"}},
    }


def cost_route(kind: str, summary: str) -> dict[str, Any]:
    """The options of a second route for the same function, which checks the request and makes no job."""
    return {
        "path": f"{COSTS_PATH}{kind}",
        "name": f"cost_of_{kind}",
        "summary": summary,
        "response_model": Cost,
    }


async def _submission(request: Request, wait: Wait = 0, key: IdempotencyKey = None) -> Submission:
    return Submission(request.app.state.service, request.scope["path"], wait, key)


Submit = Annotated[Submission, Depends(_submission)]
