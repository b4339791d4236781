"""Predictions."""

from functools import lru_cache
from typing import Annotated

from fastapi import APIRouter, Body, Response
from pydantic import Field
from pydantic_core import to_json
from sqlalchemy.orm import Session

from app.submission import Plan, Submit, job_route
from app.views import OpenResult
from models_store import catalog
from models_store.specs import PredictionRequest
from models_store.tables import ModelRecord
from polyrdm.learning.info import ModelInfo
from polyrdm.prediction import check_prediction

router = APIRouter(tags=["predictions"])

EXAMPLE = {"model": "polyethylene", "monomers": 9, "properties": ["dipole"]}
_parsed_info = lru_cache(maxsize=64)(ModelInfo.model_validate_json)


class PredictionResult(OpenResult):
    """In a batch, all but the counts are lists."""

    n_orbitals: int
    n_electrons: int
    trace: float | list[float] = Field(description="Tr(DS)")
    estimated_rmse: float | list[float]
    warnings: list[str] = Field(description="What training found wrong with the model; one list for a batch")


@router.post("/v1/predictions", summary="Predict a chain's density matrices", **job_route(PredictionResult))
async def submit_prediction(
    request: Annotated[PredictionRequest, Body(examples=[EXAMPLE])], submit: Submit
) -> Response:
    return await submit(request, _plan)


def model_info(record: ModelRecord) -> ModelInfo:
    return _parsed_info(to_json(record.info))


def _plan(session: Session, request: PredictionRequest) -> Plan:
    model = catalog.find(session, ModelRecord, request.model)
    cost = check_prediction(model_info(model), request)
    size = f"{len(request.sequence)} blocks" if request.sequence else f"{request.monomers} monomers"
    spec = request.model_dump(exclude_unset=True) | {"model": model.id}
    return Plan("prediction", f"{model.name}, {size}", spec, cost, uses=[model.id])
