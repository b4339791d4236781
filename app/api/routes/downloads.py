"""The density matrices of references and predictions."""

from functools import partial
from typing import Annotated, get_args

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from app.api.sending import download_route, result_file, send_bytes, send_derived, send_stored
from app.api.service import TheStore
from models_store.store import Store
from polyrdm.downloads import convert, convert_small
from polyrdm.errors import InputError, listed
from polyrdm.formats import FORMATS, Quantity, Rdm2Part
from polyrdm.requests import FileOptions
from polyrdm.types import Name

router = APIRouter(tags=["results"])


def _formats(tensor: Quantity) -> list[str]:
    return [name for name, format in FORMATS.items() if tensor in format.tensors]


class Choice(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: Annotated[str, StringConstraints(to_lower=True, max_length=20)] = Field(
        "npy",
        description=" ".join(f"For {tensor}: {listed(_formats(tensor))}." for tensor in get_args(Quantity)),
    )
    row: int | None = Field(None, ge=0, le=10**9, description="One conformation of a batch")
    block: str | None = Field(
        None,
        pattern=r"^[0-9]{1,9}(,[0-9]{1,9}){1,3}$",
        description="One block, by the building block of each index: 0,1 or 0,1,2,2",
    )


class Rdm1Choice(FileOptions, Choice):
    pass


class Rdm2Choice(Choice):
    part: Rdm2Part = "cumulant"


@router.get(
    "/v1/jobs/{id}/rdm1",
    summary="Download the 1-RDM",
    **download_route(*(FORMATS[name].media_type for name in _formats("rdm1"))),
)
def download_rdm1(
    id: Name, choice: Annotated[Rdm1Choice, Query()], request: Request, store: TheStore
) -> Response:
    """Spin-traced, in the atomic-orbital basis and PySCF's order: Tr(DS) = N."""
    return _send(store, id, "rdm1", "cumulant", choice, "range" in request.headers)


@router.get(
    "/v1/jobs/{id}/rdm2",
    summary="Download the cumulant or the full 2-RDM",
    **download_route(*(FORMATS[name].media_type for name in _formats("rdm2"))),
)
def download_rdm2(
    id: Name, choice: Annotated[Rdm2Choice, Query()], request: Request, store: TheStore
) -> Response:
    """In the order of PySCF's `make_rdm2`: G[pqrs] = L[pqrs] + D[pq] D[rs] - D[ps] D[rq] / 2."""
    return _send(store, id, "rdm2", choice.part, choice, "range" in request.headers)


@router.get(
    "/v1/jobs/{id}/overlap",
    summary="Download the overlap matrix S of a job's chain",
    **download_route(*(FORMATS[name].media_type for name in _formats("overlap"))),
)
def download_overlap(
    id: Name, choice: Annotated[Choice, Query()], request: Request, store: TheStore
) -> Response:
    return _send(store, id, "overlap", "cumulant", choice, "range" in request.headers)


@router.get(
    "/v1/jobs/{id}/xyz", summary="Download the atoms of a job's matrices", **download_route("chemical/x-xyz")
)
def download_xyz(
    id: Name, store: TheStore, row: Annotated[int | None, Query(ge=0, le=10**9)] = None
) -> Response:
    """A batch has one frame for each conformation, unless `row` picks one."""
    return _send(store, id, "rdm1", "cumulant", Choice(format="xyz", row=row), False)


def _send(
    store: Store, job_id: str, tensor: Quantity, part: Rdm2Part, choice: Choice, ranged: bool
) -> Response:
    if choice.format not in _formats(tensor):
        raise InputError("format", f"{tensor} does not come in that format; give {listed(_formats(tensor))}")
    file, format = result_file(store, job_id), FORMATS[choice.format]
    field, filename = f"job {job_id}", f"{job_id}-{tensor}{format.suffix}"
    block = tuple(map(int, choice.block.split(","))) if choice.block else None
    wanted = store.files.checked(file, field), tensor, choice.format, part
    if not ranged and (content := convert_small(*wanted, block, choice.row)) is not None:
        return send_bytes(content, filename, format.media_type)
    options = FileOptions(**choice.model_dump(include=set(FileOptions.model_fields)))
    make = partial(convert, *wanted, block=block, row=choice.row, options=options)
    if format.writer is None:
        make(wanted[0])  # This writes nothing: it checks the choice, and the stored file is the answer.
        return send_stored(store.files, file, field, filename)
    return send_derived(store.files, job_id, f"{tensor} {choice!r}", make, filename, format.media_type)
