from functools import partial

from sqlalchemy import select

from models_store.jobs import products
from models_store.jobs.leases import Outcome
from models_store.jobs.specs import PredictionRequest, TrajectoryRequest
from models_store.tables import Job
from polyrdm.prediction import join_parts
from polyrdm.tabulation import chosen_frames
from worker.attempt import Attempt


def run(attempt: Attempt) -> Outcome:
    """Make a trajectory's result from its parts. One whose file is lost is computed again first."""
    files = attempt.store.files
    with attempt.store.read() as session:
        query = select(Job.id, Job.file).filter_by(parent_id=attempt.job.parent_id, kind="part")
        parts = dict(session.execute(query.order_by(Job.position)).all())
    paths = {part: files.path(file.name) for part, file in parts.items() if file and files.intact(file)}
    if lost := list(parts.keys() - paths):
        return Outcome(register=partial(products.recompute_rows, lost))
    if attempt.parent_kind == "trajectory":
        frames = chosen_frames(attempt.subject(TrajectoryRequest, of_parent=True))[1]
    else:
        spec = attempt.subject(PredictionRequest, of_parent=True)
        frames = spec.frames(attempt.model(spec.model).family)
    summary = join_parts(frames, list(paths.values()), attempt.output)
    return Outcome(summary, attempt.keep(), partial(products.discard_files, list(parts)))
