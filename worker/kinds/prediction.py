from models_store.leases import Outcome
from models_store.specs import PredictionRequest
from polyrdm.prediction import write_prediction
from worker.attempt import Attempt


def run(attempt: Attempt) -> Outcome:
    spec = attempt.spec(PredictionRequest)
    result = write_prediction(attempt.model(spec.model), spec, attempt.output, attempt.progress)
    return Outcome(result, attempt.keep())
