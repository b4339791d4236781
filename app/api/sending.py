"""Downloads. Each is checked before it is sent, carries its SHA-256, and can be resumed by Range."""

import hashlib
from base64 import b64encode
from collections.abc import Callable
from pathlib import Path
from threading import Semaphore
from typing import Any

from fastapi import Response
from fastapi.responses import FileResponse

from models_store.errors import Conflict, Gone
from models_store.files import Files, StoredFile, has_checksum, sha256
from models_store.jobs import actions
from models_store.store import Store
from models_store.tables import new_id

HDF5 = "application/x-hdf5"
_CONVERSIONS_AT_ONCE = Semaphore(4)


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


def send_derived(
    files: Files, owner_id: str, variant: str, make: Callable[[Path], object], filename: str, media_type: str
) -> Response:
    """A file that `make(path)` derives from a job, dataset or model. `variant` tells it from its others.

    It is kept for a while under its checksum, so that a download can resume.
    """
    folder, stem = files.downloads / owner_id, hashlib.sha256(variant.encode()).hexdigest()[:32]
    path = next((path for path in folder.glob(f"{stem}.*") if has_checksum(path, path.suffix[1:])), None)
    if path is None:
        draft = files.scratch / f"{new_id()}{Path(filename).suffix}"
        try:
            with _CONVERSIONS_AT_ONCE:
                make(draft)
            folder.mkdir(exist_ok=True)
            path = draft.replace(folder / f"{stem}.{sha256(draft)}")
        finally:
            draft.unlink(missing_ok=True)
    return Download(path, headers=_headers(path.suffix[1:], filename), media_type=media_type)


def _headers(checksum: str, filename: str) -> dict[str, str]:
    """`filename` is made of names and ids, whose characters need no quoting."""
    return {
        "ETag": f'"{checksum}"',
        "Repr-Digest": f"sha-256=:{b64encode(bytes.fromhex(checksum)).decode()}:",
        "Accept-Ranges": "bytes",
        "Content-Disposition": f'attachment; filename="{filename}"',
    }
