"""Predictions."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Annotated, Any

from fastapi import APIRouter, Body, Response
from pydantic import Field
from pydantic_core import to_json
from sqlalchemy.orm import Session

from app.api.submission import Plan, Planner, Submit, job_route
from app.api.views import OpenResult
from models_store import catalog
from models_store.jobs.specs import PredictionRequest, TrajectoryRequest
from models_store.store import Store
from models_store.tables import ModelRecord
from polyrdm.cost import Cost
from polyrdm.model import ModelInfo
from polyrdm.models import parsed_info
from polyrdm.prediction import check_prediction
from polyrdm.tabulation import check_trajectory, chosen_frames

router = APIRouter(tags=["predictions"])

_MOST_PARTS = 1000
EXAMPLE = {"model": "polyethylene", "monomers": 9, "properties": ["dipole"]}
_WATER = {
    "elements": list("OHH"),
    "positions": [[[0, 0, 0], [0.76, 0.59, 0], [-0.76, y, 0]] for y in (0.57, 0.6)],
}
TRAJECTORY = {"model": "flexible", "structure": _WATER, "properties": ["spectrum"]}


class TrajectoryResult(OpenResult):
    """All else but the counts is a list too, with null for a refused frame."""

    frame: list[int]
    refused: list[str] = Field(description="Why, or empty")


class PredictionResult(OpenResult):
    """In a batch, all but the counts are lists."""

    n_orbitals: int
    n_electrons: int
    trace: float | list[float] = Field(description="Tr(DS)")
    estimated_rmse: float | list[float]
    warnings: list[str] = Field(description="What training found wrong with the model; one list for a batch")


@router.post(
    "/v1/predictions",
    summary="Predict the density matrices of a chain or a structure",
    **job_route(PredictionResult),
)
async def submit_prediction(
    request: Annotated[PredictionRequest, Body(examples=[EXAMPLE])], submit: Submit
) -> Response:
    return await submit(request, _plan_prediction)


@router.post("/v1/trajectories", summary="Tabulate properties over frames", **job_route(TrajectoryResult))
async def submit_trajectory(
    request: Annotated[TrajectoryRequest, Body(examples=[TRAJECTORY])], submit: Submit
) -> Response:
    """A frame that is refused is marked in its row. `rdm1?format=csv` gives the table."""
    return await submit(request, _plan_trajectory)


def _plan_prediction(store: Store, session: Session, request: PredictionRequest) -> Plan:
    whole = _plan("prediction", check_prediction, store, session, request)
    return _in_parts(whole, lambda: len(request.ensembles()[0]) if request.given else 1, store)


def _plan_trajectory(store: Store, session: Session, request: TrajectoryRequest) -> Plan:
    whole = _plan("trajectory", check_trajectory, store, session, request)
    return _in_parts(whole, lambda: len(chosen_frames(request)[0]), store)


def _in_parts(whole: Plan, counted: Callable[[], int], store: Store) -> Plan:
    """A long trajectory's parts spread over the workers, and a retry keeps those that are done."""
    seconds = store.settings.part_seconds
    frames = counted() if whole.cost.seconds > 2 * seconds else 1
    count = min(int(whole.cost.seconds / seconds), frames, _MOST_PARTS)
    if count < 2:
        return whole
    cost = replace(whole.cost, disk_bytes=whole.cost.disk_bytes // count)
    spans = pairwise(frames * number // count for number in range(count + 1))
    parts = [Plan("part", f"frames {a} to {b - 1}", {"frames": [a, b]}, cost, "heavy") for a, b in spans]
    # The parts and the whole lie on disk together for a moment.
    return replace(whole, cost=whole.cost * 2, rows=parts)


def model_info(record: ModelRecord) -> ModelInfo:
    return parsed_info(to_json(record.info))


def planner(kind: str, check: Callable[[ModelInfo, Any], Cost]) -> Planner[Any]:
    """For every job that asks one model about one chain or structure."""
    return partial(_plan, kind, check)


def _plan(
    kind: str, check: Callable[[ModelInfo, Any], Cost], store: Store, session: Session, request: Any
) -> Plan:
    model = catalog.find(session, ModelRecord, request.model)
    cost = check(info := model_info(model), request)
    spec = request.model_dump(exclude_unset=True) | {"model": model.id}
    return Plan(
        kind, f"{model.name}, {_described(session, request, info)}", spec, cost, uses=[model.id, *request.ids]
    )


def _described(session: Session, request: Any, info: ModelInfo) -> str:
    """Enough to tell one request from the next in a list."""
    if request.ids:
        upload = catalog.structure(session, request.ids[0]).description
        return f"{upload['formula']} from {upload.get('name') or request.ids[0]}"
    if request.given:
        return f"{len(request.structure.elements)} atoms"
    size = f"{len(request.sequence)} blocks" if request.sequence else f"{request.monomers} monomers"
    if rows := getattr(request, "conformations", None):
        return f"{size}, {len(rows)} conformations"
    if request.distances is None:
        return size
    chain = request.chain(info.family)
    strains = chain.distances / chain.nominal - 1
    return f"{size}, strained {strains.mean():+.2%} ± {strains.std():.2%}"
