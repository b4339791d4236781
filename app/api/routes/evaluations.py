"""Scoring a model on a dataset."""

from typing import Annotated

from fastapi import APIRouter, Body, Response
from sqlalchemy.orm import Session

from app.api.routes.predictions import model_info
from app.api.submission import Plan, Submit, cost_route, job_route
from models_store import catalog
from models_store.jobs.specs import EvaluationRequest
from models_store.store import Store
from models_store.tables import DatasetRecord, ModelRecord
from polyrdm.cost import Cost
from polyrdm.dataset import Dataset
from polyrdm.model import Metrics
from polyrdm.reference.cost import energy_cost
from polyrdm.structure import Frames

router = APIRouter(tags=["models"])


@router.post(**cost_route("evaluation", "Estimate the cost of an evaluation"))
@router.post("/v1/evaluations", summary="Score a model on a dataset", **job_route(Metrics))
async def submit_evaluation(
    request: Annotated[EvaluationRequest, Body(examples=[{"model": "butane", "dataset": "butane"}])],
    submit: Submit,
) -> Response:
    """The metrics are also added to the model's entry."""
    return await submit(request, _plan)


def _plan(store: Store, session: Session, request: EvaluationRequest) -> Plan:
    model = catalog.find(session, ModelRecord, request.model)
    source = catalog.find(session, DatasetRecord, request.dataset)
    with Dataset(store.files.checked(source.file, f"dataset {source.name}")) as dataset:
        (info := model_info(model)).check_dataset(dataset)
        cost = Cost(memory_bytes=dataset.reading_bytes)
        for part in dataset.parts:
            each = info.cost(Frames.of(part.structure), info.purifies(request.purify))
            cost += Cost(each.seconds, each.memory_bytes) * len(part)
            if energies := int((part.rows < request.energies).sum()):
                cost += energy_cost(part.structure, dataset.level) * energies
    spec = request.model_dump() | {"model": model.id, "dataset": source.id}
    return Plan("evaluation", f"{model.name} on {source.name}", spec, cost, "heavy", [model.id, source.id])
