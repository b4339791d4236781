from dataclasses import replace

from sqlalchemy import select

from models_store.jobs.leases import Outcome
from models_store.jobs.specs import ReferenceRequest
from models_store.tables import Job, Json
from polyrdm.level.molecule import n_electrons
from polyrdm.properties import compute_properties
from polyrdm.reference import Reference
from polyrdm.result import Result, conventions, residue_names
from polyrdm.result.file import ResultFile, write_result
from worker.attempt import Attempt
from worker.guess import reference_from_best_start


def run(attempt: Attempt) -> Outcome:
    result = _stored_result(attempt) or _computed_result(attempt)
    summary = result.summary | compute_properties(result, attempt.spec(ReferenceRequest).properties)
    summary |= residue_names(result.structure)
    write_result(replace(result, summary=summary), attempt.output)
    return Outcome(summary, attempt.keep())


def compute(attempt: Attempt) -> tuple[Reference, Json]:
    structure = (spec := attempt.subject(ReferenceRequest)).frames().only()
    reference, start = reference_from_best_start(attempt, structure, spec.level, spec.cumulant_range)
    return reference, {
        "energy": reference.energy,
        "n_orbitals": len(reference.rdm1),
        "n_electrons": n_electrons(structure, reference.level),
        "cycles": reference.cycles,
        "started_from": start,
        **({"warnings": spec.notes} if spec.notes else {}),
    }


def _computed_result(attempt: Attempt) -> Result:
    reference, summary = compute(attempt)
    structure, level = reference.structure, reference.level
    summary |= {"level": level.model_dump(), "program": reference.program, "conventions": conventions(level)}
    return Result.of_dense(structure, level, reference.rdm1, reference.cumulant, summary, reference.fock)


def _stored_result(attempt: Attempt) -> Result | None:
    """That of the same calculation, which an earlier job made for other properties."""
    calculation = str(attempt.job.fingerprint).split()[0]
    with attempt.store.read() as session:
        files = session.scalars(select(Job.file).where(Job.fingerprint.startswith(calculation))).all()
    for file in files:
        if file is not None and attempt.store.files.intact(file):
            with ResultFile(attempt.store.files.path(file.name)) as stored:
                return stored.result()
    return None
