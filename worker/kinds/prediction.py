from models_store.jobs.leases import Outcome
from models_store.jobs.specs import PredictionRequest
from polyrdm.prediction import run_prediction
from worker.attempt import Attempt


def run(attempt: Attempt) -> Outcome:
    spec = attempt.subject(PredictionRequest)
    result = run_prediction(attempt.model(spec.model), spec, attempt.output, attempt.progress).summary
    return Outcome(result, attempt.keep())
