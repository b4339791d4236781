"""Learning a new polymer."""

from typing import Annotated

from fastapi import APIRouter, Body, Response
from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.api.routes.models import TrainingResult, history_of
from app.api.routes.references import EXAMPLE as CALCULATION
from app.api.submission import Plan, Submit, cost_route, job_route
from models_store import catalog
from models_store.jobs.specs import LearningRequest
from models_store.store import Store
from models_store.tables import DatasetRecord, ModelRecord
from polyrdm.errors import InputError

router = APIRouter(tags=["models"])

CHECKING_SECONDS = 5
EXAMPLE = {"name": "quick", "smiles": "[*]CC[*]", "level": CALCULATION["level"], "max_references": 10}


class LearningResult(TrainingResult):
    dataset: str = Field(description="The id of the references that it was trained on")
    references: int = Field(description="How many were computed")
    scaled_rmse: float = Field(
        description="The check's, or what is expected of the structure if that is more"
    )


@router.post(**cost_route("learning", "Estimate the cost of learning, at most"))
@router.post(
    "/v1/models/learn", summary="Learn a polymer from a structure or SMILES", **job_route(LearningResult)
)
async def submit_learning(
    request: Annotated[LearningRequest, Body(examples=[EXAMPLE])], submit: Submit
) -> Response:
    """It computes references on fragments, round by round, and checks the model on a larger one."""
    return await submit(request, _plan, CHECKING_SECONDS)


def _plan(store: Store, session: Session, request: LearningRequest) -> Plan:
    from polyrdm.learning.course import Course  # The API's other routes are spared Numba and RDKit.

    records = [catalog.find(session, DatasetRecord, name, "datasets") for name in request.datasets]
    earlier = {record.id: record for record in records + _references(session, request.base)}
    course = Course(
        request, [store.files.checked(each.file, f"dataset {each.name}") for each in earlier.values()]
    )
    spec = request.model_dump(mode="json", exclude_unset=True) | {"datasets": list(earlier)}
    cost, reserved = course.most_cost(), catalog.reservation(ModelRecord, request.name)
    first = Plan("lesson", request.name, {}, course.cost(1), "heavy")
    return Plan(
        "learning", request.name, spec, cost, uses=[*earlier, *request.ids], makes=reserved, rows=[first]
    )


def _references(session: Session, base: str | None) -> list[DatasetRecord]:
    """An imported model's are known by their checksums."""
    if base is None:
        return []
    model = catalog.find(session, ModelRecord, base, "base")
    if model.family:
        raise InputError("base", f"{model.name} is of a family's straight chains; give a learned model")
    if model.sources:
        return [session.get_one(DatasetRecord, source.dataset_id) for source in model.sources]
    held = {record.file.sha256: record for record in session.scalars(select(DatasetRecord))}
    sources = history_of(model).datasets
    if not model.shipped and not (sources and all(source.sha256 in held for source in sources)):
        reason = f"the references of {model.name} are not here; import their dataset, and give it in datasets"
        raise InputError("base", reason)
    return [held[source.sha256] for source in sources]
