"""Polymer families."""

from typing import Annotated

from fastapi import APIRouter, Body, Path
from sqlalchemy import select

from app.api.service import TheStore
from app.api.submission import IdempotencyKey
from app.api.views import Page, Paged
from models_store import catalog
from models_store.errors import Conflict
from models_store.tables import FamilyRecord
from polyrdm.chain import check_family
from polyrdm.family import Family
from polyrdm.types import Name

router = APIRouter(tags=["families"])

EXAMPLE = {
    "name": "hydrogen-ladder",
    "start": "H2",
    "repeat": ["H2"],
    "end": "H2",
    "monomers_in_caps": 2,
    "blocks": {"H2": [["H", -0.37, 0, 0], ["H", 0.37, 0, 0]]},
    "nominal_distances": [["H2", "H2", 2.0]],
}


@router.post("/v1/families", summary="Register a family of rigid blocks", status_code=201)
def register_family(
    family: Annotated[Family, Body(examples=[EXAMPLE])], store: TheStore, key: IdempotencyKey = None
) -> Family:
    check_family(family)
    with store.write() as change:
        if catalog.is_registered(change.session, family) and key is None:
            raise Conflict("name", f"{family.name} is already registered; use it, or choose another name")
        catalog.add_family(change.session, family)
    return family


@router.get("/v1/families", summary="List the families, oldest first")
def list_families(store: TheStore, paging: Paged) -> Page[Family]:
    with store.read() as session:
        return paging.page(
            session, select(FamilyRecord), FamilyRecord.id, catalog.parsed_family, newest_first=False
        )


@router.get("/v1/families/{name}", summary="Show a family")
def get_family(name: Annotated[Name, Path(examples=["polyethylene"])], store: TheStore) -> Family:
    with store.read() as session:
        return catalog.family(session, name)


@router.delete("/v1/families/{name}", summary="Delete a family that nothing depends on", status_code=204)
def delete_family(name: Annotated[Name, Path(examples=[EXAMPLE["name"]])], store: TheStore) -> None:
    with store.write() as change:
        catalog.delete_family(change.session, catalog.find(change.session, FamilyRecord, name))
