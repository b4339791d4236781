"""The density matrices of references and predictions."""

from functools import partial
from pathlib import Path
from typing import Annotated, get_args

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from app.api.errands import SLIGHT
from app.api.sending import checked, download_route, result_file, send_bytes, send_derived, send_stored
from app.api.service import Service, TheService
from polyrdm.cost import Cost
from polyrdm.downloads import convert, npy_bytes
from polyrdm.downloads.limits import offered, output_cost
from polyrdm.errors import listed
from polyrdm.formats import FORMATS, Quantity, Rdm2Part, formats_of
from polyrdm.requests import FileOptions, Output
from polyrdm.result.file import ResultFile
from polyrdm.types import Name

router = APIRouter(tags=["results"])


class Choice(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: Annotated[str, StringConstraints(to_lower=True, max_length=20)] = Field(
        "npy",
        description=" ".join(f"For {tensor}: {listed(formats_of(tensor))}." for tensor in get_args(Quantity)),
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
    **download_route(*(FORMATS[name].media_type for name in formats_of("rdm1"))),
)
async def download_rdm1(
    id: Name, choice: Annotated[Rdm1Choice, Query()], request: Request, service: TheService
) -> Response:
    """Spin-traced, in the atomic-orbital basis and PySCF's order: Tr(DS) = N."""
    return await _send(service, id, "rdm1", "cumulant", choice, "range" in request.headers)


@router.get(
    "/v1/jobs/{id}/rdm2",
    summary="Download the cumulant or the full 2-RDM",
    **download_route(*(FORMATS[name].media_type for name in formats_of("rdm2"))),
)
async def download_rdm2(
    id: Name, choice: Annotated[Rdm2Choice, Query()], request: Request, service: TheService
) -> Response:
    """In the order of PySCF's `make_rdm2`: G[pqrs] = L[pqrs] + D[pq] D[rs] - D[ps] D[rq] / 2."""
    return await _send(service, id, "rdm2", choice.part, choice, "range" in request.headers)


@router.get(
    "/v1/jobs/{id}/overlap",
    summary="Download the overlap matrix S of a job's chain",
    **download_route(*(FORMATS[name].media_type for name in formats_of("overlap"))),
)
async def download_overlap(
    id: Name, choice: Annotated[Choice, Query()], request: Request, service: TheService
) -> Response:
    return await _send(service, id, "overlap", "cumulant", choice, "range" in request.headers)


@router.get(
    "/v1/jobs/{id}/xyz", summary="Download the atoms of a job's matrices", **download_route("chemical/x-xyz")
)
async def download_xyz(
    id: Name, service: TheService, row: Annotated[int | None, Query(ge=0, le=10**9)] = None
) -> Response:
    """A batch has one frame for each conformation, unless `row` picks one."""
    return await _send(service, id, "rdm1", "cumulant", Choice(format="xyz", row=row), False)


async def _send(
    service: Service, job_id: str, tensor: Quantity, part: Rdm2Part, choice: Choice, ranged: bool
) -> Response:
    block = tuple(map(int, choice.block.split(","))) if choice.block else None
    output = Output(**choice.model_dump() | {"tensor": tensor, "part": part, "block": block})
    format = offered(output)
    field, filename = f"job {job_id}", f"{job_id}-{tensor}{format.suffix}"
    file = await service.errands.slight(result_file, service.store, job_id)
    path = await checked(service, file, field)
    found = await service.errands.slight(_content_or_cost, path, file.size, output, ranged)
    if isinstance(found, bytes):
        return send_bytes(found, filename, format.media_type)
    if format.writer is None:
        return send_stored(service.store.files, file, field, filename)
    options = FileOptions(**choice.model_dump(include=set(FileOptions.model_fields)))
    make = partial(convert, path, tensor, output.format, part, block=block, row=output.row, options=options)
    return await send_derived(service, job_id, repr(output), found, make, filename, format.media_type)


def _content_or_cost(path: Path, size: int, output: Output, ranged: bool) -> bytes | Cost:
    """A small npy is not worth a file."""
    with ResultFile(path) as file:
        cost = output_cost(output, file.frames, file.level, size)
        is_small = output.format == "npy" and cost.seconds < SLIGHT
        return npy_bytes(file, output) if is_small and not ranged else cost
