"""Predictions."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Body, Response
from pydantic import Field
from pydantic_core import to_json
from sqlalchemy.orm import Session

from app.api.submission import Plan, Submit, job_route
from app.api.views import OpenResult
from models_store import catalog
from models_store.jobs.specs import PredictionRequest
from models_store.tables import ModelRecord
from polyrdm.cost import Cost
from polyrdm.model import ModelInfo
from polyrdm.models import parsed_info
from polyrdm.prediction import check_prediction

router = APIRouter(tags=["predictions"])

EXAMPLE = {"model": "polyethylene", "monomers": 9, "properties": ["dipole"]}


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
    return await submit(request, planner("prediction", check_prediction))


def model_info(record: ModelRecord) -> ModelInfo:
    return parsed_info(to_json(record.info))


def planner(kind: str, check: Callable[[ModelInfo, Any], Cost]) -> Callable[[Session, Any], Plan]:
    """For every job that asks one model about one chain or structure."""

    def plan(session: Session, request: Any) -> Plan:
        model = catalog.find(session, ModelRecord, request.model)
        cost = check(model_info(model), request)
        size = f"{len(request.sequence)} blocks" if request.sequence else f"{request.monomers} monomers"
        size = "a structure" if request.given else size
        spec = request.model_dump(exclude_unset=True) | {"model": model.id}
        return Plan(kind, f"{model.name}, {size}", spec, cost, uses=[model.id, *request.ids])

    return plan
