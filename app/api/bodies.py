"""A large JSON body takes many times its size once it is parsed. So these wait on disk, and take turns."""

from collections.abc import Awaitable, Callable
from tempfile import SpooledTemporaryFile

from fastapi import Request, Response
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api import problems
from app.api.errands import Lane
from app.api.guards import UPLOAD_PATHS
from models_store.files import Files

LARGE_BYTES = 2**20
_SECONDS_A_BYTE = 3e-8


class Later(Response):
    """An answer that takes long to wait for, and is made after its request has been let go."""

    def __init__(self, make: Callable[[], Awaitable[Response]]) -> None:
        super().__init__()
        self._make = make

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if "later" in scope:
            scope["later"].append(self._make)
        else:
            await (await self._make())(scope, receive, send)


class LargeBodies:
    def __init__(self, app: ASGIApp, files: Files) -> None:
        self._app, self._files, self._lane = app, files, Lane(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in UPLOAD_PATHS or _is_small(Headers(scope=scope)):
            return await self._app(scope, receive, send)
        scope["later"] = later = list[Callable[[], Awaitable[Response]]]()
        try:
            await self._in_turn(scope, receive, send)
            response = await later[0]() if later else None
        except problems.KNOWN as error:
            response = await problems.handle(Request(scope), error)
        return await response(scope, receive, send) if response else None

    async def _in_turn(self, scope: Scope, receive: Receive, send: Send) -> None:
        with SpooledTemporaryFile(LARGE_BYTES, dir=str(self._files.scratch)) as body:
            async for chunk in Request(scope, receive).stream():
                body.write(chunk)
            size = body.tell()
            body.seek(0)

            async def replay() -> Message:
                if body.closed:
                    return await receive()
                with body:
                    return {"type": "http.request", "body": body.read()}

            async with self._lane.turn(size * _SECONDS_A_BYTE):
                await self._app(scope, replay, send)


def _is_small(headers: Headers) -> bool:
    return "transfer-encoding" not in headers and int(headers.get("content-length", 0)) <= LARGE_BYTES
