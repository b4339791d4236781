"""Uploaded files: receiving them, and reading them where they can do no harm."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import anyio
from fastapi import Request

from app.api.errands import SHORT, Errands
from models_store.files import Files
from models_store.jobs.capacity import readable
from models_store.tables import new_id
from polyrdm.errors import InputError

READING_SECONDS = 120
_SECONDS_A_BYTE = 1e-6
_LEAST_BYTES, _BYTES_A_BYTE = 2**30, 20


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


async def read_apart[T](errands: Errands, size: int, read: Callable[..., T], *arguments: object) -> T:
    """In another process, because a damaged file can crash its reader or send it round in circles.

    `size` is the bytes that will be read. A short reading that overruns starts again among the long ones.
    """
    expected, most_bytes = 0.05 + size * _SECONDS_A_BYTE, _LEAST_BYTES + _BYTES_A_BYTE * size
    apart = partial(errands.apart, most_bytes=most_bytes)
    try:
        if expected < SHORT:
            with suppress(TimeoutError):
                return await apart(expected, read, *arguments, most_seconds=5 * SHORT)
        return await apart(
            max(expected, SHORT), read, *arguments, most_seconds=READING_SECONDS + 4 * expected
        )
    except anyio.BrokenWorkerProcess, TimeoutError, MemoryError:
        reason = "reading it crashed, or took more time or memory than a sound file would; use an intact copy"
        raise InputError("file", reason) from None
