"""Chains to and from XYZ and CSV, and the atoms and orbitals of a job's matrices."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field
from sqlalchemy import select

from app.api.sending import download_route, send_bytes, send_of_result
from app.api.service import Service, TheService
from models_store import catalog
from models_store.store import Store
from models_store.tables import FamilyRecord
from polyrdm.chain import Chain, ChainSpec
from polyrdm.conformation_table import read_conformations
from polyrdm.family import MAX_BLOCKS, Family, builtin_families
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
    return {"openapi_extra": {"requestBody": body}, "response_model": ReadChain}


@router.post(
    "/v1/chains/from-xyz", summary="Recognise the chain in an XYZ file", **_reading("text/plain", XYZ_EXAMPLE)
)
async def chain_from_xyz(text: Text, service: TheService, family: Name | None = None) -> Response:
    """Every registered family is tried, unless one is named. Several frames become `conformations`."""
    families = await run_in_threadpool(_families, service.store, family)
    return await _answer(service, text, _from_xyz, families)


@router.post(
    "/v1/chains/from-csv", summary="Read a table of conformations", **_reading("text/csv", CSV_EXAMPLE)
)
async def chain_from_csv(
    text: Text,
    service: TheService,
    family: Annotated[Name, Query(examples=["polyethylene"])],
    monomers: Annotated[int | None, Query(ge=0, le=MAX_BLOCKS, examples=[2])] = None,
    sequence: Annotated[
        list[Name] | None, Query(description="Once for each block", max_length=MAX_BLOCKS)
    ] = None,
) -> Response:
    """One row a conformation, and one column a distance."""
    (known,) = await run_in_threadpool(_families, service.store, family)
    return await _answer(service, text, _from_csv, ChainSpec(monomers=monomers, sequence=sequence), known)


@router.post("/v1/chains/xyz", summary="Write any chain as XYZ", **download_route(XYZ))
async def chain_to_xyz(
    request: Annotated[ChainSpec, Body(examples=[{"family": "polyethylene", "monomers": 7}])],
    service: TheService,
) -> Response:
    known = await run_in_threadpool(_families, service.store, request.family) if request.family else []
    family = Subject(family=request.family).named_family(*known)
    seconds = 5e-5 * (request.monomers or len(request.sequence or ()))
    return send_bytes(await service.errands.run(seconds, _to_xyz, request, family), f"{family.name}.xyz", XYZ)


@router.get(
    "/v1/jobs/{id}/orbitals", summary="Name the orbitals of a job's matrices", response_model=Orbitals
)
async def get_orbitals(id: Name, service: TheService) -> Response:
    return await send_of_result(service, id, _orbitals)


def _families(store: Store, name: str | None) -> list[Family]:
    """The one that is named, or else all."""
    with store.read() as session:
        if name:
            return [catalog.family(session, name)]
        return list(
            map(catalog.parsed_family, session.scalars(select(FamilyRecord).order_by(FamilyRecord.id)))
        )


async def _answer(service: Service, text: str, read: Callable[..., ReadChain], *more: object) -> Response:
    content = await service.errands.run(1e-6 * len(text), _as_json, read, text, *more)
    return Response(content, media_type="application/json")


def _as_json(read: Callable[..., ReadChain], *arguments: object) -> str:
    return read(*arguments).model_dump_json(exclude_none=True)


def _from_xyz(text: str, families: list[Family]) -> ReadChain:
    first, *_ = chains = read_xyz(text, families)
    rows = [chain.distances.tolist() for chain in chains]
    geometry = {"distances": rows[0]} if len(rows) == 1 else {"conformations": rows}
    return ReadChain(family=first.family.name, sequence=list(first.sequence), **geometry)


def _from_csv(text: str, spec: ChainSpec, family: Family) -> ReadChain:
    rows = read_conformations(text, chain := spec.build(family)).tolist()
    return ReadChain(family=family.name, sequence=list(chain.sequence), conformations=rows)


def _to_xyz(spec: ChainSpec, family: Family) -> bytes:
    return write_xyz(spec.build(family)).encode()


def _orbitals(path: Path) -> Orbitals:
    with ResultFile(path) as file:
        labels, starts = orbital_labels(file.frames.structure, file.level), file.layout("rdm1").starts
        return Orbitals(labels=labels, block_starts=starts.tolist(), cartesian=file.level.cartesian)
