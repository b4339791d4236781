from models_store.jobs.leases import Outcome
from models_store.jobs.specs import ScanRequest
from polyrdm.mechanics import scan
from worker.attempt import Attempt


def run(attempt: Attempt) -> Outcome:
    spec = attempt.subject(ScanRequest)
    return Outcome(scan(attempt.model(spec.model), spec, attempt.progress))
