from models_store.jobs.leases import Outcome
from models_store.jobs.specs import RelaxationRequest
from polyrdm.mechanics import run_relaxation
from worker.attempt import Attempt


def run(attempt: Attempt) -> Outcome:
    spec = attempt.subject(RelaxationRequest)
    result = run_relaxation(attempt.model(spec.model), spec, attempt.output, attempt.progress).summary
    return Outcome(result, attempt.keep())
