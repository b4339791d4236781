from models_store.jobs.leases import Outcome
from models_store.jobs.specs import PredictionRequest, TrajectoryRequest
from polyrdm.prediction import run_part
from polyrdm.tabulation import run_trajectory
from worker.attempt import Attempt


def run(attempt: Attempt) -> Outcome:
    """Some frames of a long trajectory."""
    start, stop = attempt.job.spec["frames"]
    if attempt.parent_kind == "trajectory":
        table = attempt.subject(TrajectoryRequest, of_parent=True)
        run_trajectory(
            attempt.model(table.model), table, attempt.output, attempt.progress, slice(start, stop)
        )
    else:
        spec = attempt.subject(PredictionRequest, of_parent=True)
        run_part(attempt.model(spec.model), spec, start, stop, attempt.output, attempt.progress)
    return Outcome(file=attempt.keep())
