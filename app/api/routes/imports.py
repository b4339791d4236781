"""Importing dataset files and model files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from sqlalchemy.orm import Session

from app.api.guards import IMPORT_PATH, MODEL_IMPORT_PATH
from app.api.receiving import read_apart, received, upload_route
from app.api.routes.datasets import DatasetResult
from app.api.routes.models import ModelResult
from app.api.submission import Plan, Submit, job_route
from models_store import catalog
from models_store.jobs.specs import ImportRequest, ModelImportRequest
from models_store.jobs.uploads import inspect_model, inspect_upload
from models_store.store import Store
from models_store.tables import DatasetRecord, Job, ModelRecord, Named
from polyrdm.cost import Cost
from polyrdm.family import Family
from polyrdm.types import Name

router = APIRouter()

_HEADER_BYTES = 10**6


@router.post(
    IMPORT_PATH,
    summary="Import a dataset file",
    tags=["datasets"],
    **upload_route(),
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
    request = ImportRequest(name=name, recompute_energy=recompute_energy)
    inspect = partial(inspect_upload, recompute_energy=recompute_energy)
    return await _imported(upload, submit, request, "import", DatasetRecord, inspect)


@router.post(
    MODEL_IMPORT_PATH,
    summary="Import a model file",
    tags=["models"],
    **upload_route(),
    **job_route(ModelResult),
)
async def import_model(
    upload: Request, name: Annotated[Name, Query(examples=["imported"])], submit: Submit
) -> Response:
    """The header is checked at once, and the job checks the weights. Its metrics are the file's own word."""
    request = ModelImportRequest(name=name)
    return await _imported(upload, submit, request, "model_import", ModelRecord, inspect_model)


async def _imported(
    upload: Request,
    submit: Submit,
    request: ImportRequest | ModelImportRequest,
    kind: str,
    table: type[Named],
    inspect: Callable[[Path], tuple[Family | None, Cost]],
) -> Response:
    files, reserved = submit.service.store.files, catalog.reservation(table, request.name)
    if submit.key is None:
        await run_in_threadpool(_check_name, submit.service.store, reserved)
    async with received(upload, files) as draft:
        file = await submit.service.errands.on_disk(files.keep, draft, draft.name)
    job: Job | None = None
    try:
        family, cost = await read_apart(
            submit.service.errands, min(file.size, _HEADER_BYTES), inspect, files.path(file.name)
        )

        def plan(store: Store, session: Session, _: object) -> Plan:
            if family:
                catalog.is_registered(session, family)
            return Plan(kind, request.name, request.model_dump(), cost, "heavy", makes=reserved, file=file)

        job = await run_in_threadpool(submit.accept, request, plan, file.sha256)
    finally:
        if job is None or job.file != file:
            files.path(file.name).unlink()
    return submit.answer(job)


def _check_name(store: Store, reserved: str) -> None:
    """So that a long upload is not made in vain."""
    with store.read() as session:
        catalog.check_available(session, Job(makes=reserved, uses=[]))
