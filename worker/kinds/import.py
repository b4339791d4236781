from functools import partial

from models_store.errors import Gone
from models_store.jobs import products
from models_store.jobs.leases import Outcome
from models_store.jobs.specs import ImportRequest
from polyrdm.dataset import Dataset
from worker.attempt import Attempt


def run(attempt: Attempt) -> Outcome:
    """Check every row of an uploaded file, which then becomes the dataset's own."""
    spec, upload = attempt.spec(ImportRequest), attempt.job.file
    if upload is None:
        raise Gone("file", "the upload is no longer kept; import the file again")
    with Dataset(attempt.store.files.checked(upload, "file")) as dataset:
        dataset.verify(attempt.progress, spec.recompute_energy)
        record = products.dataset_record(attempt.job.id, spec.name, dataset, upload)
        result = {"dataset": record.id, "rows": len(dataset)}
    return Outcome(result, register=partial(products.add_imported_dataset, record, dataset.family))
