from models_store.answers import ScanRequest
from models_store.leases import Outcome
from polyrdm.mechanics import scan
from worker.attempt import Attempt


def run(attempt: Attempt) -> Outcome:
    spec = attempt.spec(ScanRequest)
    return Outcome(scan(attempt.model(spec.model), spec, attempt.progress))
