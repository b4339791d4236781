"""Importing a dataset file."""

from pathlib import Path
from typing import Annotated

import anyio
from anyio import to_process
from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from sqlalchemy.orm import Session

from app.api.guards import IMPORT_PATH
from app.api.routes.datasets import DatasetResult
from app.api.submission import Plan, Submit, job_route
from models_store import catalog
from models_store.files import Files, StoredFile
from models_store.jobs.capacity import readable
from models_store.jobs.specs import ImportRequest
from models_store.jobs.uploads import inspect_upload
from models_store.store import Store
from models_store.tables import DatasetRecord, Job, new_id
from polyrdm.cost import Cost
from polyrdm.errors import InputError
from polyrdm.family import Family
from polyrdm.types import Name

router = APIRouter(tags=["datasets"])

INSPECTION_SECONDS = 60
_BODY = {
    "required": True,
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}


@router.post(
    IMPORT_PATH,
    summary="Import a dataset file",
    openapi_extra={"requestBody": _BODY},
    **job_route(DatasetResult),
)
async def import_dataset(
    upload: Request,
    name: Annotated[Name, Query(examples=["imported"])],
    submit: Submit,
    recompute_energy: Annotated[
        bool, Query(description="Hold the first row's energy to polyrdm's own precision, at any cost")
    ] = False,
) -> Response:
    """The header is checked at once. The job then checks every row against its geometry and level."""
    files, request = submit.service.store.files, ImportRequest(name=name, recompute_energy=recompute_energy)
    reserved = catalog.reservation(DatasetRecord, name)
    if submit.key is None:
        await run_in_threadpool(_check_name, submit.service.store, reserved)
    file = await _receive(upload, files)
    job: Job | None = None
    try:
        family, cost = await _inspect(files.path(file.name), recompute_energy)

        def plan(session: Session, request: ImportRequest) -> Plan:
            catalog.is_registered(session, family)
            return Plan("import", name, request.model_dump(), cost, "heavy", makes=reserved, file=file)

        job = await run_in_threadpool(submit.accept, request, plan, file.sha256)
    finally:
        if job is None or job.file != file:
            files.path(file.name).unlink()
    return await submit.answer(job)


def _check_name(store: Store, reserved: str) -> None:
    """So that a long upload is not made in vain."""
    with store.read() as session:
        catalog.check_available(session, Job(makes=reserved, uses=[]))


async def _receive(upload: Request, files: Files) -> StoredFile:
    if (size := int(upload.headers.get("content-length", 0))) > (free := files.free_bytes()):
        raise InputError("file", f"it has {readable(size)}, and the server has {readable(free)} free")
    draft = files.scratch / new_id()
    try:
        async with await anyio.open_file(draft, "wb") as stream:
            async for chunk in upload.stream():
                await stream.write(chunk)
        return await run_in_threadpool(files.keep, draft, draft.name)
    finally:
        draft.unlink(missing_ok=True)


async def _inspect(path: Path, recompute_energy: bool) -> tuple[Family, Cost]:
    """In another process, because a damaged file can crash the HDF5 library or send it round in circles."""
    try:
        with anyio.fail_after(INSPECTION_SECONDS):
            return await to_process.run_sync(inspect_upload, path, recompute_energy, cancellable=True)
    except (anyio.BrokenWorkerProcess, TimeoutError):
        raise InputError("file", "it is damaged so that HDF5 cannot read it; use an intact copy") from None
