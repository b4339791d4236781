from models_store.jobs.leases import Outcome
from models_store.jobs.specs import TrajectoryRequest
from polyrdm.tabulation import run_trajectory
from worker.attempt import Attempt


def run(attempt: Attempt) -> Outcome:
    spec = attempt.subject(TrajectoryRequest)
    result = run_trajectory(attempt.model(spec.model), spec, attempt.output, attempt.progress).summary
    return Outcome(result, attempt.keep())
