"""Every exception becomes RFC 9457 problem details here."""

import errno
import logging
import os
from collections.abc import Mapping
from typing import Any

from anyio import BrokenWorkerProcess
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from models_store.database import UNAVAILABLE
from models_store.errors import Problem
from polyrdm.errors import CalculationError, InputError

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
KNOWN = (
    InputError,
    CalculationError,
    RequestValidationError,
    HTTPException,
    ClientDisconnect,
    OSError,
    *UNAVAILABLE,
)
_FAULTS_SHOWN = 5


def respond(problem: Problem, headers: Mapping[str, str] | None = None) -> Response:
    again = {"Retry-After": "5"} if problem.status in (429, 503) else {}
    return Response(problem.model_dump_json(), problem.status, {**again, **(headers or {})}, MEDIA_TYPE)


def documented(*statuses: int | str) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`."""
    content = {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}
    return {status: {"description": "What went wrong", "content": content} for status in statuses}


def install(app: FastAPI) -> None:
    for kind in (*KNOWN, Exception):
        app.add_exception_handler(kind, handle)


async def handle(request: Request, error: Exception) -> Response:
    return respond(_problem(request, error), getattr(error, "headers", None))


def _problem(request: Request, error: Exception) -> Problem:
    match error:
        case InputError():
            return Problem.refusing(error)
        case CalculationError():
            return Problem.of(422, str(error))
        case RequestValidationError():
            first, *others = map(_fault, error.errors()[:_FAULTS_SHOWN])
            return Problem.refusing(InputError(first.field, "; ".join([first.reason, *map(str, others)])))
        case HTTPException(status_code=404 | 405):
            route = f"{request.method} {request.scope['path'][:200]}"
            return Problem.of(
                error.status_code, f"there is no route {route}; /openapi.json lists them", "path"
            )
        case HTTPException():
            return Problem.of(error.status_code, error.detail, "body")
        case ClientDisconnect():
            return Problem.of(400, "it was cut short; send it again", "body")
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return Problem.of(507, "the server's disk is full; try again when space has been freed")
        case OSError(errno=int(code)):
            log.error("the system failed", exc_info=error)
            return Problem.of(
                500, f"the server's system failed, through no fault of the request: {os.strerror(code)}"
            )
        case BrokenWorkerProcess():
            return Problem.of(500, "the server's process for this work died, as happens when memory runs out")
    if isinstance(error, UNAVAILABLE):
        return Problem.of(503, "the database is unavailable or out of space; try again shortly")
    return Problem.of(500, "the server met an error that it did not expect; its log has the details")


def _fault(fault: Mapping[str, Any]) -> InputError:
    """Pydantic's finding, without the input itself, which may be huge or not valid JSON."""
    source, *location = fault["loc"]
    if fault["type"] == "json_invalid":
        return InputError("body", f"it is not JSON: {fault['ctx']['error']} at character {location[0]}")
    if source == "body" and not location and isinstance(fault["input"], bytes):
        return InputError("body", "send JSON, with the header Content-Type: application/json")
    return InputError.described({**fault, "loc": location or [source]})
