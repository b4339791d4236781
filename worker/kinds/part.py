from models_store.jobs.leases import Outcome
from models_store.jobs.specs import PredictionRequest
from polyrdm.prediction import run_part
from worker.attempt import Attempt


def run(attempt: Attempt) -> Outcome:
    """Some frames of a long trajectory."""
    spec, (start, stop) = attempt.subject(PredictionRequest, of_parent=True), attempt.job.spec["frames"]
    run_part(attempt.model(spec.model), spec, start, stop, attempt.output, attempt.progress)
    return Outcome(file=attempt.keep())
