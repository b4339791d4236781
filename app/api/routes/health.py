"""Health and metrics."""

import os
from typing import Literal

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel, Field

from app.api import problems
from app.api.service import TheService
from models_store.database import UNAVAILABLE
from models_store.errors import Problem
from models_store.jobs import capacity
from models_store.settings import QUEUES
from models_store.store import Store
from polyrdm import __version__
from polyrdm.errors import listed

router = APIRouter(tags=["service"])

LEAST_FREE_BYTES = 2**20


class Health(BaseModel):
    status: Literal["ok"] = "ok"
    version: str = __version__
    workers: dict[str, int] = Field(description="Live workers by queue, but for any that keeps crashing")


@router.get(
    "/health", summary="Whether jobs can be run; a 503 names the parts that are down", response_model=Health
)
def health(service: TheService) -> Health | Response:
    workers = _live_workers(service.store)
    files = service.store.files
    parts = {
        "database": workers is not None,
        "broker": service.broker.is_reachable(),
        "storage": os.access(files.stored, os.W_OK) and files.free_bytes() > LEAST_FREE_BYTES,
        **{f"{queue} workers": workers is None or queue in workers for queue in QUEUES},
    }
    if down := [part for part, up in parts.items() if not up]:
        return problems.respond(Problem.of(503, f"down: {listed(down)}"))
    return Health(workers=workers or {})


def _live_workers(store: Store) -> dict[str, int] | None:
    try:
        with store.read() as session:
            return capacity.live_workers(session, store.database.now)
    except UNAVAILABLE:
        return None


@router.get(
    "/metrics",
    summary="Metrics for Prometheus",
    response_class=Response,
    responses={200: {"content": {"text/plain": {"schema": {"type": "string"}}}}},
)
def metrics(service: TheService) -> Response:
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
