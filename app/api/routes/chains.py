"""Chains to and from XYZ and CSV, and the atoms and orbitals of a job's matrices."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Query, Request, Response
from pydantic import BaseModel, Field
from sqlalchemy import select

from app.api.sending import download_route, result_file, send_bytes
from app.api.service import TheStore
from models_store import catalog
from models_store.store import Store
from models_store.tables import FamilyRecord
from polyrdm.chain import Chain, ChainSpec
from polyrdm.conformation_table import read_conformations
from polyrdm.family import MAX_BLOCKS, builtin_families
from polyrdm.files import decoded
from polyrdm.level.molecule import orbital_labels
from polyrdm.result.file import ResultFile
from polyrdm.subject import Subject
from polyrdm.types import Name
from polyrdm.xyz import read_xyz, write_xyz

router = APIRouter(tags=["chains"])

XYZ = "chemical/x-xyz"
XYZ_EXAMPLE = write_xyz(Chain.build(builtin_families()["polyethylene"], 2))
CSV_EXAMPLE = "d0,d1,d2\n1.28,1.30,1.27\n1.25,1.28,1.31\n"


class ReadChain(BaseModel):
    """The fields of a request for this chain: `distances` for one conformation, or else `conformations`."""

    family: str
    sequence: list[str]
    distances: list[float] | None = None
    conformations: list[list[float]] | None = None


class Orbitals(BaseModel):
    labels: list[str] = Field(description="Atom, element and function, in the order of the matrices")
    block_starts: list[int] = Field(description="The first orbital of each block, and then their number")
    cartesian: bool


async def _text(request: Request) -> str:
    return decoded(await request.body(), "body")


Text = Annotated[str, Depends(_text)]


def _reading(media_type: str, example: str) -> dict[str, Any]:
    """The options of a route whose body is a text file."""
    body = {"required": True, "content": {media_type: {"schema": {"type": "string"}, "example": example}}}
    return {"openapi_extra": {"requestBody": body}, "response_model_exclude_none": True}


@router.post(
    "/v1/chains/from-xyz", summary="Recognise the chain in an XYZ file", **_reading("text/plain", XYZ_EXAMPLE)
)
def chain_from_xyz(text: Text, store: TheStore, family: Name | None = None) -> ReadChain:
    """Every registered family is tried, unless one is named. Several frames become `conformations`."""
    with store.read() as session:
        everything = map(
            catalog.parsed_family, session.scalars(select(FamilyRecord).order_by(FamilyRecord.id))
        )
        families = [catalog.family(session, family)] if family else list(everything)
    first, *_ = chains = read_xyz(text, families)
    rows = [chain.distances.tolist() for chain in chains]
    geometry = {"distances": rows[0]} if len(rows) == 1 else {"conformations": rows}
    return ReadChain(family=first.family.name, sequence=list(first.sequence), **geometry)


@router.post(
    "/v1/chains/from-csv", summary="Read a table of conformations", **_reading("text/csv", CSV_EXAMPLE)
)
def chain_from_csv(
    text: Text,
    store: TheStore,
    family: Annotated[Name, Query(examples=["polyethylene"])],
    monomers: Annotated[int | None, Query(ge=0, le=MAX_BLOCKS, examples=[2])] = None,
    sequence: Annotated[
        list[Name] | None, Query(description="Once for each block", max_length=MAX_BLOCKS)
    ] = None,
) -> ReadChain:
    """One row a conformation, and one column a distance."""
    with store.read() as session:
        chain = ChainSpec(monomers=monomers, sequence=sequence).build(catalog.family(session, family))
    rows = read_conformations(text, chain).tolist()
    return ReadChain(family=chain.family.name, sequence=list(chain.sequence), conformations=rows)


@router.post("/v1/chains/xyz", summary="Write any chain as XYZ", **download_route(XYZ))
def chain_to_xyz(
    request: Annotated[ChainSpec, Body(examples=[{"family": "polyethylene", "monomers": 7}])], store: TheStore
) -> Response:
    with store.read() as session:
        chain = catalog.bound(session, store.files, Subject(**request.model_dump())).chain()
    return send_bytes(write_xyz(chain).encode(), f"{chain.family.name}.xyz", XYZ)


@router.get("/v1/jobs/{id}/orbitals", summary="Name the orbitals of a job's matrices")
def get_orbitals(id: Name, store: TheStore) -> Orbitals:
    with _opened(store, id) as file:
        labels, starts = (
            orbital_labels(file.frames.structure, file.level),
            file.layout("rdm1").starts.tolist(),
        )
        return Orbitals(labels=labels, block_starts=starts, cartesian=file.level.cartesian)


def _opened(store: Store, job_id: str) -> ResultFile:
    return ResultFile(store.files.checked(result_file(store, job_id), f"job {job_id}"))
