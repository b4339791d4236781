from functools import partial

from models_store.jobs import products
from models_store.jobs.leases import Outcome
from models_store.jobs.specs import ImportRequest
from polyrdm.dataset import Dataset
from worker.attempt import Attempt


def run(attempt: Attempt) -> Outcome:
    """Check every row of an uploaded file, which then becomes the dataset's own."""
    spec, (upload, path) = attempt.spec(ImportRequest), attempt.upload()
    with Dataset(path) as dataset:
        dataset.verify(attempt.progress, spec.recompute_energy)
        record = products.dataset_record(attempt.job.id, spec.name, dataset, upload)
        result = {"dataset": record.id, "rows": len(dataset)}
    return Outcome(result, register=partial(products.add_imported, record, dataset.family))
