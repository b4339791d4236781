"""Reference calculations."""

from typing import Annotated

from fastapi import APIRouter, Body, Response
from pydantic import Field
from sqlalchemy.orm import Session

from app.api.submission import Plan, Submit, checksum, job_route
from app.api.views import OpenResult
from models_store.jobs.specs import ReferenceRequest, calculation_spec
from models_store.store import Store
from polyrdm.downloads.limits import check_outputs
from polyrdm.level import StoredLevel
from polyrdm.properties import check_properties
from polyrdm.reference.cost import reference_cost
from polyrdm.reference.run import check_reference
from polyrdm.structure import Frames

router = APIRouter(tags=["references"])

EXAMPLE = {"family": "polyethylene", "monomers": 2, "level": {"method": "hf", "basis": "sto-3g"}}


class ReferenceResult(OpenResult):
    energy: float
    n_orbitals: int
    n_electrons: int
    cycles: int
    started_from: str = Field(description="The source of the SCF's first density")
    level: StoredLevel
    program: str


@router.post(
    "/v1/references", summary="Run HF, DFT or CCSD on a chain or a structure", **job_route(ReferenceResult)
)
async def submit_reference(
    request: Annotated[ReferenceRequest, Body(examples=[EXAMPLE])], submit: Submit
) -> Response:
    """A request for a calculation that is queued, running or stored is answered with that job.

    If it asks for other properties, a new job computes those from the stored matrices.
    """
    return await submit(request, _plan)


def _plan(store: Store, session: Session, request: ReferenceRequest) -> Plan:
    structure = request.frames().only()
    level = check_reference(structure, request.level, request.cumulant_range)
    check_outputs(request.outputs, Frames.of(structure), level, request.properties)
    cost = reference_cost(structure, level, request.cumulant_range)
    properties = sorted(set(request.properties) - {"energy"})  # A reference has its own, converged energy.
    cost += check_properties(properties, structure, level, predicted=False)
    spec = calculation_spec(structure, level, request.cumulant_range)
    # Its atoms alone would not say that a file is periodic, nor name its residues.
    needs_file = request.notes or (structure.residues and {"charges", "esp_charges"} & set(properties))
    spec |= request.model_dump(include={"structure", "cluster"}) if needs_file else {}
    fingerprint = " ".join([checksum(spec), *properties])
    label, uses = f"{structure.name}, {level}", request.ids if needs_file else []
    return Plan(
        "reference",
        label,
        spec | {"properties": properties},
        cost,
        "reference",
        uses,
        fingerprint=fingerprint,
    )
