"""Uploaded files: receiving them, and reading them where they can do no harm."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import anyio
from anyio import to_process
from fastapi import Request

from models_store.files import Files
from models_store.jobs.capacity import readable
from models_store.tables import new_id
from polyrdm.errors import InputError

READING_SECONDS = 120


def upload_route(example: str | None = None) -> dict[str, Any]:
    """The options of a route whose body is a file."""
    content = {"schema": {"type": "string", "format": "binary"}} | ({"example": example} if example else {})
    return {
        "openapi_extra": {"requestBody": {"required": True, "content": {"application/octet-stream": content}}}
    }


@asynccontextmanager
async def received(upload: Request, files: Files) -> AsyncIterator[Path]:
    """The body, as a draft that is removed afterwards unless it has been kept."""
    if (size := int(upload.headers.get("content-length", 0))) > (free := files.free_bytes()):
        raise InputError("file", f"it has {readable(size)}, and the server has {readable(free)} free")
    draft = files.scratch / new_id()
    try:
        async with await anyio.open_file(draft, "wb") as stream:
            async for chunk in upload.stream():
                await stream.write(chunk)
        yield draft
    finally:
        draft.unlink(missing_ok=True)


async def apart[T](read: Callable[..., T], *arguments: object) -> T:
    """In another process, because a damaged file can crash its reader or send it round in circles."""
    try:
        with anyio.fail_after(READING_SECONDS):
            return await to_process.run_sync(read, *arguments, cancellable=True)
    except anyio.BrokenWorkerProcess, TimeoutError:
        raise InputError("file", "it is damaged so that it cannot be read; use an intact copy") from None
