"""Models: training, listing, exporting and deleting them."""

from contextlib import ExitStack
from datetime import datetime
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Body, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import ConfigDict, Field
from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from app.api.sending import HDF5, checked, download_route, send_derived, send_stored
from app.api.service import TheService, TheStore
from app.api.submission import Plan, Submit, cost_route, job_route
from app.api.views import FileView, NameOrId, OpenResult, Page, Paged, View
from models_store import catalog
from models_store.jobs.specs import TrainingRequest
from models_store.store import Store
from models_store.tables import DatasetRecord, ModelRecord
from polyrdm.cost import Cost
from polyrdm.dataset import Dataset
from polyrdm.errors import InputError
from polyrdm.level import StoredLevel
from polyrdm.model import Metrics
from polyrdm.models.travel import History, Source, write_with_history
from polyrdm.training import check_training

router = APIRouter(tags=["models"])


class ModelResult(OpenResult):
    model: str = Field(description="The model's id")


class TrainingResult(ModelResult):
    warnings: list[str]
    metrics: list[dict[str, Any]] = Field(description="Those of the rows held out")


class ModelView(View):
    """All that the model file says of itself, with its place in the registry."""

    model_config = ConfigDict(extra="allow")

    id: str = Field(description="Also that of the job that trained it")
    name: str
    shipped: bool
    version: str = Field(description="The start of its file's checksum")
    family: str | None = Field(description="Null if it is of structures")
    level: StoredLevel
    method: str
    settings: dict[str, Any]
    datasets: list[dict[str, Any]] = Field(description="With id, name and sha256 if they are in the registry")
    metrics: list[dict[str, Any]] = Field(
        description="Of held-out rows and of every evaluation, oldest first, with the version that was scored"
    )
    warnings: list[str]
    file: FileView
    created: datetime


def model_view(session: Session, record: ModelRecord) -> ModelView:
    info = record.info
    imported = record.history or {"datasets": [], "evaluations": []}
    lineage = dict(enumerate(imported["datasets"])) | {
        s.position: {"id": s.dataset_id, "name": s.name, "sha256": s.sha256} for s in record.sources
    }
    versions = (
        catalog.versions(session, record.name) if record.shipped and "@" not in record.key else [record]
    )
    scores = [
        e.metrics | {"job": e.id, "dataset_id": e.dataset_id, "model": scored.id, "version": scored.version}
        for scored in versions
        for e in scored.evaluations
    ]
    return ModelView.model_validate(
        info
        | {name: getattr(record, name) for name in ("id", "name", "shipped", "version", "file", "created")}
        | {"family": record.family or None}
        | {"datasets": [dataset | lineage.get(n, {}) for n, dataset in enumerate(info["datasets"])]}
        | {"metrics": info["metrics"] + imported["evaluations"] + scores}
    )


def history_of(record: ModelRecord) -> History:
    imported = History.model_validate(record.history or {})
    return History(
        datasets=imported.datasets or [Source(name=each.name, sha256=each.sha256) for each in record.sources],
        evaluations=imported.evaluations + [Metrics(**each.metrics) for each in record.evaluations],
    )


@router.post(**cost_route("training", "Estimate the cost of training"))
@router.post("/v1/models", summary="Train a model on datasets", **job_route(TrainingResult))
async def submit_training(
    request: Annotated[TrainingRequest, Body(examples=[{"name": "butane", "datasets": ["butane"]}])],
    submit: Submit,
) -> Response:
    return await submit(request, _plan)


@router.get("/v1/models", summary="List the models, newest first")
def list_models(store: TheStore, paging: Paged) -> Page[ModelView]:
    query = (
        select(ModelRecord)
        .where(~ModelRecord.key.contains("@"))
        .options(selectinload(ModelRecord.sources), selectinload(ModelRecord.evaluations))
    )
    with store.read() as session:
        return paging.page(session, query, ModelRecord.id, partial(model_view, session))


@router.get("/v1/models/{name}", summary="Show a model with its datasets, settings and metrics")
def get_model(name: NameOrId, store: TheStore) -> ModelView:
    with store.read() as session:
        return model_view(session, catalog.find(session, ModelRecord, name))


@router.get("/v1/models/{name}/export", summary="Download a model file", **download_route(HDF5))
async def export_model(name: NameOrId, service: TheService) -> Response:
    """With its evaluations, and the names and checksums of its datasets."""

    def found() -> tuple[ModelRecord, History]:
        with service.store.read() as session:
            return (record := catalog.find(session, ModelRecord, name)), history_of(record)

    record, history = await run_in_threadpool(found)
    field, filename = f"model {record.name}", f"{record.name}.h5"
    write = partial(write_with_history, await checked(service, record.file, field), history)
    if history == History():
        return send_stored(service.store.files, record.file, field, filename)
    cost = Cost(3e-9 * record.file.size, disk_bytes=record.file.size)
    return await send_derived(service, record.id, history.model_dump_json(), cost, write, filename, HDF5)


@router.delete("/v1/models/{name}", summary="Delete a model that no unfinished job uses", status_code=204)
def delete_model(name: NameOrId, store: TheStore) -> None:
    with store.write() as change:
        catalog.delete(change, catalog.find(change.session, ModelRecord, name))


def _plan(store: Store, session: Session, request: TrainingRequest) -> Plan:
    records = [catalog.find(session, DatasetRecord, name, "datasets") for name in request.datasets]
    ids = [record.id for record in records]
    if len(set(ids)) < len(ids):
        raise InputError("datasets", "one is listed twice; give each dataset once")
    with ExitStack() as stack:
        paths = [store.files.checked(record.file, f"dataset {record.name}") for record in records]
        datasets = [stack.enter_context(Dataset(path)) for path in paths]
        cost = check_training(datasets, request).cost
    spec = request.model_dump(mode="json", exclude_unset=True) | {"datasets": ids}
    return Plan(
        "training", request.name, spec, cost, "heavy", ids, catalog.reservation(ModelRecord, request.name)
    )
