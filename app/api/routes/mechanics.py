"""Jobs on a model's local energy: energies, relaxations and stretch scans."""

from typing import Annotated

from fastapi import APIRouter, Body, Response
from pydantic import BaseModel, Field

from app.api.routes.predictions import PredictionResult, planner
from app.api.submission import Submit, job_route
from app.api.views import OpenResult
from models_store.jobs.specs import EnergyRequest, RelaxationRequest, ScanRequest
from polyrdm.mechanics import check_energies, check_relaxation, check_scan

router = APIRouter(tags=["mechanics"])

EXAMPLE = {"model": "polyethylene", "monomers": 9}


class EnergyResult(OpenResult):
    """In a batch, each is a list."""

    local_energy: float | list[float | None] | None = Field(description="Null if training did not fix it")
    local_strain_energy: float | list[float] = Field(description="Above that at nominal distances")
    local_gradient: list[float] | list[list[float]] = Field(description="Hartree per ångström, by distance")


class RelaxationResult(PredictionResult, EnergyResult):
    distances: list[float]
    length: float
    strain: float
    tension_nn: float


class ScanResult(BaseModel):
    strain: list[float]
    length: list[float]
    force_nn: list[float]
    local_strain_energy: list[float]
    local_energy: list[float] | None
    local_energy_rmse: list[float]
    warnings: list[str]


@router.post(
    "/v1/energies", summary="A chain's local energy and gradient, at any length", **job_route(EnergyResult)
)
async def submit_energy(
    request: Annotated[EnergyRequest, Body(examples=[EXAMPLE])], submit: Submit
) -> Response:
    """No matrix is predicted."""
    return await submit(request, planner("energy", check_energies))


@router.post(
    "/v1/relaxations", summary="Relax a chain's distances, and predict there", **job_route(RelaxationResult)
)
async def submit_relaxation(
    request: Annotated[RelaxationRequest, Body(examples=[EXAMPLE | {"tension_nn": 1.0}])], submit: Submit
) -> Response:
    """The matrices are downloaded as a prediction's are."""
    return await submit(request, planner("relaxation", check_relaxation))


@router.post("/v1/scans", summary="Energy and force against strain", **job_route(ScanResult))
async def submit_scan(request: Annotated[ScanRequest, Body(examples=[EXAMPLE])], submit: Submit) -> Response:
    """Blocks are rigid, so the chain comes out stiffer than the real molecule."""
    return await submit(request, planner("scan", check_scan))
