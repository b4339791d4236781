from functools import partial

from models_store.jobs import products
from models_store.jobs.leases import Outcome
from models_store.jobs.specs import ModelImportRequest
from polyrdm.chain import check_family
from polyrdm.models.travel import inspected, verified
from worker.attempt import Attempt


def run(attempt: Attempt) -> Outcome:
    """Check an uploaded file, which then becomes the model's own."""
    upload, path = attempt.upload()
    info, history, _ = inspected(path)
    if info.family:
        check_family(info.family)
    verified(path)
    name = attempt.spec(ModelImportRequest).name
    record = products.model_record(name, info.model_dump(mode="json"), upload, [])
    record.id, record.history = attempt.job.id, history.model_dump(mode="json")
    return Outcome({"model": record.id}, register=partial(products.add_imported, record, info.family))
