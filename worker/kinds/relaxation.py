from models_store.answers import RelaxationRequest
from models_store.leases import Outcome
from polyrdm.mechanics import write_relaxation
from worker.attempt import Attempt


def run(attempt: Attempt) -> Outcome:
    spec = attempt.spec(RelaxationRequest)
    result = write_relaxation(attempt.model(spec.model), spec, attempt.output, attempt.progress)
    return Outcome(result, attempt.keep())
