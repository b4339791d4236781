"""Downloads. Each is checked before it is sent, carries its SHA-256, and can be resumed by Range."""

import hashlib
from base64 import b64encode
from collections.abc import Callable, Hashable
from functools import partial
from pathlib import Path
from typing import Any

from fastapi import Response
from fastapi.responses import FileResponse
from pydantic import BaseModel
from pydantic_core import to_json

from app.api.service import Service
from models_store.errors import Conflict, Gone
from models_store.files import Files, StoredFile
from models_store.jobs import actions
from models_store.store import Store
from polyrdm.cost import Cost

HDF5 = "application/x-hdf5"
SMALL_BYTES = 2**23
Describing = Callable[..., BaseModel]


class Download(FileResponse):
    chunk_size = 2**20


def download_route(*media_types: str) -> dict[str, Any]:
    """The options of a route that sends a file."""
    content = {media_type: {"schema": {"type": "string", "format": "binary"}} for media_type in media_types}
    return {
        "response_class": Response,
        "responses": {
            200: {"description": "The file; ETag and Repr-Digest hold its SHA-256", "content": content},
            206: {"description": "The part that Range asked for", "content": content},
            416: {"description": "Range lies beyond the file"},
        },
    }


def result_file(store: Store, job_id: str) -> StoredFile:
    """The file that a job made."""
    with store.read() as session:
        job = actions.find(session, job_id)
    if job.status != "succeeded":
        raise Conflict("id", f"job {job.id} is {job.status}; only a job that succeeded has a result")
    if job.expired:
        raise Gone("id", f"the file of job {job.id} has expired; submit the job again")
    if job.file is None or job.parent_id is not None:
        raise Conflict("id", f"a job of kind {job.kind} has no matrices; give a reference or a prediction")
    return job.file


def send_stored(files: Files, file: StoredFile, field: str, filename: str) -> Response:
    return Download(files.checked(file, field), headers=_headers(file.sha256, filename), media_type=HDF5)


def send_bytes(content: bytes, filename: str, media_type: str) -> Response:
    return Response(content, 200, _headers(hashlib.sha256(content).hexdigest(), filename), media_type)


async def send_derived(
    service: Service,
    owner_id: str,
    variant: str,
    cost: Cost,
    make: Callable[[Path], object],
    filename: str,
    media_type: str,
) -> Response:
    """See `Conversions.file`."""
    path = await service.conversions.file(owner_id, variant, Path(filename).suffix, cost, make)
    return Download(path, headers=_headers(path.suffix[1:], filename), media_type=media_type)


async def send_of_result(service: Service, job_id: str, describe: Describing, *choice: Hashable) -> Response:
    file = await service.errands.slight(result_file, service.store, job_id)
    return await send_json(service, file, f"job {job_id}", describe, *choice)


async def send_json(
    service: Service, file: StoredFile, field: str, describe: Describing, *choice: Hashable
) -> Response:
    """What `describe(path, *choice)` reads off a stored file."""
    path = await checked(service, file, field)
    work = partial(service.errands.run, min(file.size * 3e-8, 1), _described, describe, path, *choice)
    return Response(await service.errands.once((describe, path, choice), work), media_type="application/json")


async def checked(service: Service, file: StoredFile, field: str) -> Path:
    errands = service.errands
    thread = errands.slight if file.size < SMALL_BYTES else errands.on_disk
    return await errands.once(file, partial(thread, service.store.files.checked, file, field))


def _described(describe: Describing, *arguments: object) -> bytes:
    return to_json(describe(*arguments))


def _headers(checksum: str, filename: str) -> dict[str, str]:
    """`filename` is made of names and ids, whose characters need no quoting."""
    return {
        "ETag": f'"{checksum}"',
        "Repr-Digest": f"sha-256=:{b64encode(bytes.fromhex(checksum)).decode()}:",
        "Accept-Ranges": "bytes",
        "Content-Disposition": f'attachment; filename="{filename}"',
    }
