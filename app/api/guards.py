"""Who may ask, and how much they may send. These checks come before any route."""

import binascii
import json
from base64 import b64decode
from ipaddress import ip_address
from secrets import compare_digest

from fastapi import Request
from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Header, Path
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api import problems
from models_store.errors import Problem
from models_store.jobs.capacity import readable
from models_store.settings import Settings
from polyrdm.errors import InputError, listed
from polyrdm.files import without_repeats
from polyrdm.structure.reading import MAX_BYTES

OPEN_PATH = "/health"
IMPORT_PATH, MODEL_IMPORT_PATH, STRUCTURES_PATH = "/v1/datasets/import", "/v1/models/import", "/v1/structures"
UPLOAD_PATHS = (IMPORT_PATH, MODEL_IMPORT_PATH, STRUCTURES_PATH)
_BROWSER_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
    (b"cross-origin-resource-policy", b"same-origin"),
]
# A browser cannot send a bearer token for a page, so it is asked for the key as a password.
_CHALLENGES = [(b"www-authenticate", b"Bearer"), (b"www-authenticate", b'Basic realm="polyrdm"')]


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings
        self._keys = [key.encode() for key in settings.keys]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers, received = Headers(scope=scope), 0
        limit: int = self._settings.max_import if scope["path"] in UPLOAD_PATHS else self._settings.max_body
        limit = min(limit, MAX_BYTES) if scope["path"] == STRUCTURES_PATH else limit

        async def receive_counted() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > limit:
                raise HTTPException(413, _too_large(limit))
            return message

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                challenges = _CHALLENGES if message["status"] == 401 else []
                message["headers"] = [*message.get("headers", []), *_BROWSER_HEADERS, *challenges]
            await send(message)

        problem = self._refusal(scope, headers, limit)
        return await (problems.respond(problem) if problem else self._app)(
            scope, receive_counted, send_guarded
        )

    def _refusal(self, scope: Scope, headers: Headers, limit: int) -> Problem | None:
        path, host, origin = scope["path"], headers.get("host", "").lower(), headers.get("origin")
        name, _, port = host.rpartition(":")
        if not self._keys and not is_loopback(name if port.isdigit() else host):
            return Problem.of(
                403, "without API keys the service answers only as 127.0.0.1 or localhost", "Host"
            )
        if not self._keys and path != OPEN_PATH and scope.get("state", {}).get("is_stranger"):
            reason = "without API keys only the user who started the service may use it; set POLYRDM_API_KEYS"
            return Problem.of(403, reason, "user")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return Problem.of(403, "a page from another origin may not use this service", "Origin")
        if self._keys and path != OPEN_PATH and not self._knows(_credential(headers)):
            return Problem.of(
                401, "the API key is missing or wrong; send Authorization: Bearer KEY", "Authorization"
            )
        if int(headers.get("content-length", 0)) > limit:
            return Problem.of(413, _too_large(limit), "body")
        return None

    def _knows(self, credential: bytes) -> bool:
        return any(compare_digest(credential, key) for key in self._keys)


def _credential(headers: Headers) -> bytes:
    scheme, _, value = headers.get("authorization", "").encode("latin-1").partition(b" ")
    try:
        forms = {b"bearer": bytes.strip, b"basic": lambda text: b64decode(text).partition(b":")[2]}
        return forms[scheme.lower()](value)
    except KeyError, binascii.Error:
        return b""


def _too_large(limit: int) -> str:
    return f"it exceeds the limit of {readable(limit)}; send less at a time"


async def refuse_unknown_parameters(request: Request) -> None:
    """FastAPI would ignore a misspelt query parameter."""
    if not request.query_params:
        return
    parameters = get_flat_params(request.scope["route"].dependant)
    known = [
        parameter.alias for parameter in parameters if not isinstance(parameter.field_info, Header | Path)
    ]
    for name in request.query_params:
        if name not in known:
            raise InputError(
                name[:100], f"there is no such parameter; this route takes {listed(known) or 'none'}"
            )


async def refuse_repeated_keys(request: Request) -> None:
    if request.scope["route"].body_field and "json" in request.headers.get("content-type", ""):
        json.loads(await request.body() or "{}", object_pairs_hook=without_repeats)
