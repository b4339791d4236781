from models_store.leases import Outcome
from models_store.specs import ReferenceRequest
from models_store.tables import Json
from polyrdm.molecule import chain_sizes, n_electrons
from polyrdm.properties import compute_properties
from polyrdm.reference import Reference
from polyrdm.result import Result, conventions
from polyrdm.sparse import BlockSparse, Layout
from worker.attempt import Attempt
from worker.guess import reference_from_best_start


def run(attempt: Attempt) -> Outcome:
    reference, summary = compute(attempt)
    chain, level = reference.chain, reference.level
    summary |= {"level": level.model_dump(), "program": reference.program, "conventions": conventions(level)}
    rdm1 = BlockSparse.from_dense(reference.rdm1, Layout.band(chain_sizes(chain, level), 2, None))
    result = Result(chain, level, rdm1, reference.cumulant, summary)
    summary |= compute_properties(result, attempt.spec(ReferenceRequest).properties)
    result.save(attempt.output)
    return Outcome(summary, attempt.keep())


def compute(attempt: Attempt) -> tuple[Reference, Json]:
    spec = attempt.spec(ReferenceRequest)
    chain = spec.build(attempt.family(spec.family))
    reference, start = reference_from_best_start(attempt, chain, spec.level, spec.cumulant_range)
    return reference, {
        "energy": reference.energy,
        "n_orbitals": len(reference.rdm1),
        "n_electrons": n_electrons(chain, reference.level),
        "cycles": reference.cycles,
        "started_from": start,
    }
