"""One frame's atoms and bonds, to draw."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from app.api.sending import send_json, send_of_result
from app.api.service import TheService
from models_store import catalog
from models_store.files import StoredFile
from polyrdm.result.file import ResultFile
from polyrdm.structure import Structure
from polyrdm.structure.stored import stored_ensemble
from polyrdm.types import Name

router = APIRouter()

Row = Annotated[int, Query(ge=0, le=10**9, description="The frame or conformation")]


class AtomsView(BaseModel):
    elements: list[str]
    positions: list[list[float]] = Field(description="Ångström, to three decimals")
    bonds: list[list[int]]

    @classmethod
    def of(cls, structure: Structure) -> AtomsView:
        positions, bonds = structure.positions.round(3).tolist(), structure.bonds.tolist()
        return cls(elements=structure.elements, positions=positions, bonds=bonds)


@router.get(
    "/v1/structures/{id}/atoms",
    summary="Show an upload's atoms",
    tags=["structures"],
    response_model=AtomsView,
)
async def get_uploaded_atoms(id: Name, service: TheService, row: Row = 0) -> Response:
    def found() -> StoredFile:
        with service.store.read() as session:
            return catalog.structure(session, id).file

    return await send_json(service, await service.errands.slight(found), f"structure {id}", _of_upload, row)


@router.get(
    "/v1/jobs/{id}/atoms", summary="Show a result's atoms", tags=["results"], response_model=AtomsView
)
async def get_atoms(id: Name, service: TheService, row: Row = 0) -> Response:
    return await send_of_result(service, id, _of_result, row)


def _of_upload(path: Path, row: int) -> AtomsView:
    return AtomsView.of(stored_ensemble(path, row, row + 1).structures[0])


def _of_result(path: Path, row: int) -> AtomsView:
    with ResultFile(path) as file:
        return AtomsView.of(file.frames[file.frames.rows(row)[0]])
