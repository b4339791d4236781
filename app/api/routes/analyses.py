"""The paper's analyses, as JSON and as pictures."""

from contextlib import ExitStack
from typing import Annotated

from fastapi import APIRouter, Body, Response
from sqlalchemy.orm import Session

from app.api.routes.predictions import model_info
from app.api.sending import download_route, result_file, send_bytes
from app.api.service import TheStore
from app.api.submission import Plan, Submit, job_route
from app.api.views import OpenResult
from models_store import catalog
from models_store.errors import Conflict
from models_store.jobs import actions
from models_store.store import Store
from models_store.tables import DatasetRecord, ModelRecord
from polyrdm.analysis import AnyAnalysis
from polyrdm.analysis.base import Analysis
from polyrdm.analysis.report_file import MEDIA_TYPES, Form, read_report
from polyrdm.dataset import Dataset
from polyrdm.errors import listed
from polyrdm.types import Name

router = APIRouter(tags=["analyses"])

EXAMPLE = {"analysis": "stretch", "model": "polyethylene", "monomers": 7, "join": 6}


class AnalysisResult(OpenResult):
    """The report without its bulky `series`, which the download has."""

    analysis: str


@router.post("/v1/analyses", summary="Analyse datasets or models", **job_route(AnalysisResult))
async def submit_analysis(
    request: Annotated[AnyAnalysis, Body(examples=[EXAMPLE])], submit: Submit
) -> Response:
    return await submit(request, _plan)


@router.get("/v1/jobs/{id}/analysis", summary="Download an analysis", **download_route(*MEDIA_TYPES.values()))
def download_analysis(id: Name, store: TheStore, format: Form = "json") -> Response:
    with store.read() as session:
        if (kind := actions.find(session, id).kind) != "analysis":
            raise Conflict("id", f"a job of kind {kind} has no report; give a job from POST /v1/analyses")
    content = read_report(store.files.checked(result_file(store, id), f"job {id}"), format)
    return send_bytes(content, f"{id}.{format}", MEDIA_TYPES[format])


def _plan(store: Store, session: Session, request: Analysis) -> Plan:
    models = {name: catalog.find(session, ModelRecord, name) for name in request.model_names}
    records = {name: catalog.find(session, DatasetRecord, name) for name in request.dataset_names}
    with ExitStack() as stack:
        datasets = {
            name: stack.enter_context(Dataset(store.files.checked(record.file, f"dataset {record.name}")))
            for name, record in records.items()
        }
        cost = request.check({name: model_info(model) for name, model in models.items()}, datasets)
    model_ids = {name: model.id for name, model in models.items()}
    dataset_ids = {name: record.id for name, record in records.items()}
    spec = {"request": request.model_dump(), "models": model_ids, "datasets": dataset_ids}
    label = f"{request.analysis} of {listed([*models, *records])}"
    return Plan("analysis", label, spec, cost, "heavy", sorted({*model_ids.values(), *dataset_ids.values()}))
