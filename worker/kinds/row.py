from models_store.jobs.leases import Outcome
from polyrdm.dataset import write_dataset
from worker.attempt import Attempt
from worker.kinds.reference import compute


def run(attempt: Attempt) -> Outcome:
    """One conformation of a dataset, stored as a dataset of one row."""
    reference, summary = compute(attempt)
    write_dataset(attempt.output, [reference])
    return Outcome(summary, attempt.keep())
