"""Uploaded structures."""

import pathlib
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Body, Path, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import Field
from sqlalchemy import select

from app.api.guards import STRUCTURES_PATH
from app.api.receiving import read_apart, received, upload_route
from app.api.service import TheService, TheStore
from app.api.views import Page, Paged, View
from models_store import catalog
from models_store.jobs.uploads import rewrite_structures, store_built
from models_store.store import Store
from models_store.tables import Json, StructureRecord, new_id
from polyrdm.errors import listed
from polyrdm.requests import BuildSpec
from polyrdm.structure.reading import FORMATS, checked_format
from polyrdm.types import Name

router = APIRouter(tags=["structures"])

EXAMPLE = "3\nwater\nO 0 0 0\nH 0.76 0.59 0\nH -0.76 0.59 0\n"
_SECONDS_A_MONOMER = 0.02
Id = Annotated[Name, Path(description="That which the upload gave")]


class StructureView(View):
    """The formula and the counts of atoms and molecules are the first frame's."""

    id: str = Field(description="Give this as `structure`, wherever a chain is taken")
    name: str | None = Field(None, description="As it was given, or the SMILES that it was built from")
    formula: str
    n_atoms: int
    n_frames: int
    n_molecules: int
    periodic: bool = Field(
        description="If so, its molecules were made whole, and results leave out their images"
    )
    images_touch: bool = Field(description="If so, a request needs `cluster`")
    seed: int | None = Field(None, description="If it was built: what builds it again")
    warnings: list[str] = Field([])
    created: datetime


def structure_view(record: StructureRecord) -> StructureView:
    return StructureView(id=record.id, created=record.created, **record.description)


@router.post(STRUCTURES_PATH, summary="Upload a file of one structure or many", **upload_route(EXAMPLE))
async def upload_structure(
    upload: Request,
    format: Annotated[str, Query(max_length=20, description=listed(FORMATS), examples=["xyz"])],
    service: TheService,
    name: Annotated[
        str | None, Query(max_length=100, pattern=r"^[^\x00-\x1f]+$", description="For labels")
    ] = None,
) -> StructureView:
    """Every frame is checked for clashes and impossible valences."""
    checked_format(format)
    async with received(upload, service.store.files) as draft:
        description = await read_apart(
            service.errands, draft.stat().st_size, rewrite_structures, draft, format
        )
        return await run_in_threadpool(_register, service.store, draft, description | {"name": name})


@router.post(STRUCTURES_PATH + "/build", summary="Build a chain from SMILES, and keep it as an upload")
async def build_structure(
    request: Annotated[BuildSpec, Body(examples=[{"smiles": ["[*]CCO[*]"], "monomers": [4]}])],
    service: TheService,
) -> StructureView:
    draft = service.store.files.scratch / new_id()
    try:
        seconds = 1 + _SECONDS_A_MONOMER * sum(request.monomers)
        description = await service.errands.run(seconds, store_built, request, draft)
        return await run_in_threadpool(_register, service.store, draft, description)
    finally:
        draft.unlink(missing_ok=True)


def _register(store: Store, draft: pathlib.Path, description: Json) -> StructureView:
    record = StructureRecord(description=description, file=store.files.keep(draft, draft.name))
    with store.write() as change:
        change.session.add(record)
    return structure_view(record)


@router.get(STRUCTURES_PATH, summary="List the uploaded structures, newest first")
def list_structures(store: TheStore, paging: Paged) -> Page[StructureView]:
    with store.read() as session:
        return paging.page(session, select(StructureRecord), StructureRecord.id, structure_view)


@router.get(STRUCTURES_PATH + "/{id}", summary="Show an uploaded structure")
def get_structure(id: Id, store: TheStore) -> StructureView:
    with store.read() as session:
        return structure_view(catalog.structure(session, id))


@router.delete(
    STRUCTURES_PATH + "/{id}", summary="Delete an upload that no unfinished job uses", status_code=204
)
def delete_structure(id: Id, store: TheStore) -> None:
    with store.write() as change:
        catalog.delete(change, catalog.structure(change.session, id))
