"""Datasets: computing, extending, listing, exporting and deleting them."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Body, Response
from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.api.routes.references import EXAMPLE as CALCULATION
from app.api.sending import HDF5, download_route, send_stored
from app.api.service import TheStore
from app.api.submission import Plan, Submit, cost_route, job_route
from app.api.views import FileView, NameOrId, OpenResult, Page, Paged, View
from models_store import catalog
from models_store.jobs.specs import DatasetRequest, GeometriesRequest, calculation_spec
from models_store.store import Store
from models_store.tables import DatasetRecord
from polyrdm.cost import Cost
from polyrdm.dataset.sampling import Geometries, sampled, seeded, subject_of
from polyrdm.errors import InputError
from polyrdm.level import Level, StoredLevel
from polyrdm.reference.cost import reference_cost
from polyrdm.reference.run import check_reference
from polyrdm.requests import Sampling
from polyrdm.structure import Structure

router = APIRouter(tags=["datasets"])

EXAMPLE = CALCULATION | {"count": 4, "seed": 1}


class DatasetResult(OpenResult):
    dataset: str = Field(description="The dataset's id")
    rows: int


class PartView(View):
    sequence: list[str] = Field(description="Of blocks, or of a structure's elements")
    formula: str | None = None
    rows: int
    n_orbitals: int


class DatasetView(View):
    id: str = Field(description="Also that of the job that made it")
    name: str
    family: str | None = Field(description="Null if it is of structures")
    level: StoredLevel
    cumulant_range: int | None
    rows: int
    parts: list[PartView] = Field(description="One for each sequence")
    program: str
    file: FileView
    created: datetime


def dataset_view(record: DatasetRecord) -> DatasetView:
    return DatasetView.model_validate(vars(record) | record.description | {"family": record.family or None})


@router.post(**cost_route("dataset", "Estimate the cost of computing a dataset"))
@router.post("/v1/datasets", summary="Sample conformations and compute them", **job_route(DatasetResult))
async def submit_dataset(
    request: Annotated[DatasetRequest, Body(examples=[EXAMPLE | {"name": "butane"}])], submit: Submit
) -> Response:
    """The job fails if any row does. The dataset then holds the finished rows, and can be trained on."""
    return await submit(request, _plan, _checking_seconds(request))


@router.post("/v1/datasets/{name}/extend", summary="Add rows to a dataset", **job_route(DatasetResult))
async def extend_dataset(
    name: NameOrId, request: Annotated[Sampling, Body(examples=[{"count": 2}])], submit: Submit
) -> Response:
    """The new rows have the dataset's family and level and, unless others are given, its sequences."""
    return await submit(request, partial(_plan_extension, name), _checking_seconds(request))


@router.post(
    "/v1/geometries",
    summary="Sample conformations for `polyrdm compute` to compute offline",
    response_model_exclude_unset=True,
)
def sample_geometries(
    request: Annotated[GeometriesRequest, Body(examples=[EXAMPLE])], store: TheStore
) -> Geometries:
    request = seeded(request)
    with store.read() as session:
        structures, level = _checked(request := catalog.bound(session, store.files, request))
    rows = list(map(subject_of, structures))
    return Geometries(
        format="polyrdm-geometries",
        version=1,
        family=None if request.given else request.named_family(),
        level=Level(**level.model_dump()),
        cumulant_range=request.cumulant_range,
        seed=request.seed,
        rows=rows,
    )


@router.get("/v1/datasets", summary="List the datasets, newest first")
def list_datasets(store: TheStore, paging: Paged) -> Page[DatasetView]:
    with store.read() as session:
        return paging.page(session, select(DatasetRecord), DatasetRecord.id, dataset_view)


@router.get("/v1/datasets/{name}", summary="Show a dataset")
def get_dataset(name: NameOrId, store: TheStore) -> DatasetView:
    with store.read() as session:
        return dataset_view(catalog.find(session, DatasetRecord, name))


@router.get("/v1/datasets/{name}/export", summary="Download a dataset file", **download_route(HDF5))
def export_dataset(name: NameOrId, store: TheStore) -> Response:
    with store.read() as session:
        record = catalog.find(session, DatasetRecord, name)
    return send_stored(store.files, record.file, f"dataset {record.name}", f"{record.name}.h5")


@router.delete("/v1/datasets/{name}", summary="Delete a dataset that nothing depends on", status_code=204)
def delete_dataset(name: NameOrId, store: TheStore) -> None:
    with store.write() as change:
        catalog.delete(change, catalog.find(change.session, DatasetRecord, name))


def _checking_seconds(request: Sampling) -> float:
    return 5e-4 * (request.count or len(request.conformations or ()))


def _checked(request: GeometriesRequest) -> tuple[Sequence[Structure], Level]:
    structures = sampled(request)
    level = check_reference(structures[0], request.level, request.cumulant_range)
    return structures, level.covering(frozenset().union(*(structure.species for structure in structures)))


def _plan(store: Store, session: Session, request: DatasetRequest) -> Plan:
    structures, level = _checked(request := seeded(request))
    reach, costs, rows = request.cumulant_range, {}, []
    for number, structure in enumerate(structures):
        if (atoms := structure.numbers.tobytes()) not in costs:
            costs[atoms] = reference_cost(structure, level, reach)
        rows.append(
            Plan("row", f"row {number}", calculation_spec(structure, level, reach), costs[atoms], "reference")
        )
    cost = sum((row.cost for row in rows), Cost())
    cost += Cost(disk_bytes=cost.disk_bytes)  # The merge needs room for a copy of every row.
    reserved = catalog.reservation(DatasetRecord, request.name)
    return Plan("dataset", request.name, request.model_dump(mode="json"), cost, makes=reserved, rows=rows)


def _plan_extension(name: str, store: Store, session: Session, more: Sampling) -> Plan:
    record = catalog.find(session, DatasetRecord, name)
    if (more.family or record.family).lower() != record.family.lower() or bool(more.given) == bool(
        record.family
    ):
        kind = (
            f"{record.family}'s chains; leave family and structure out"
            if record.family
            else "structures; give more of those"
        )
        raise InputError("family", f"{record.name} is of {kind}")
    inherited: dict[str, object] = {
        "name": record.name,
        "family": record.family or None,
        "level": record.level,
    }
    inherited["cumulant_range"] = record.description["cumulant_range"]
    if record.family and (more.sequence, more.monomers, more.sequences) == (None, None, None):
        sequences = [part["sequence"] for part in record.description["parts"]]
        inherited |= {"sequence": sequences[0]} if len(sequences) == 1 else {"sequences": sequences}
    request = DatasetRequest.model_validate(more.model_dump() | inherited)
    plan = _plan(store, session, catalog.bound(session, store.files, request))
    field = "structure" if more.given else "seed" if more.conformations is None else "conformations[{}]"
    catalog.check_new_rows(store.files, record, [row.spec for row in plan.rows], field)
    return replace(plan, uses=[record.id])
