from functools import partial

from sqlalchemy import select

from models_store import catalog
from models_store.jobs import products
from models_store.jobs.leases import Outcome
from models_store.tables import DatasetRecord, Job
from polyrdm.dataset import Dataset, merge_datasets
from worker.attempt import Attempt


def run(attempt: Attempt) -> Outcome:
    """Append a dataset job's finished rows to its dataset, which is made if need be.

    If a row's file is damaged there is no result: the row is computed again, and another merge follows.
    """
    files = attempt.store.files
    with attempt.store.read() as session:
        parent = session.get_one(Job, attempt.job.parent_id)
        dataset_id = parent.uses[0] if parent.uses else parent.id
        earlier = (catalog.find if parent.uses else catalog.lookup)(session, DatasetRecord, dataset_id)
        query = select(Job.id, Job.file).where(Job.parent_id == parent.id).order_by(Job.position)
        rows = {row_id: file for row_id, file in session.execute(query) if file is not None}
    if damaged := [row_id for row_id, file in rows.items() if not files.intact(file)]:
        return Outcome(register=partial(products.recompute_rows, damaged))

    sources = [files.checked(earlier.file, f"dataset {earlier.name}")] if earlier else []
    merge_datasets(attempt.output, sources + [files.path(file.name) for file in rows.values()])
    with Dataset(attempt.output) as merged:
        record = products.dataset_record(dataset_id, parent.spec["name"], merged, attempt.keep())
        result = {"dataset": dataset_id, "rows": len(merged), "seed": parent.spec["seed"]}
    return Outcome(result, register=partial(products.add_merged_dataset, record, list(rows)))
