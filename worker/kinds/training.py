from contextlib import ExitStack
from functools import partial

from models_store.jobs import products
from models_store.jobs.leases import Outcome
from models_store.jobs.specs import TrainingRequest
from polyrdm.training import train
from worker.attempt import Attempt


def run(attempt: Attempt) -> Outcome:
    spec = attempt.spec(TrainingRequest)
    with ExitStack() as stack:
        sources = [stack.enter_context(attempt.dataset(dataset_id)) for dataset_id in spec.datasets]
        model = train([dataset for _, dataset in sources], spec, attempt.progress)
    model.save(attempt.output)
    info = model.info.model_dump(mode="json")
    record = products.model_record(spec.name, info, attempt.keep(), [source for source, _ in sources])
    record.id = attempt.job.id
    result = {"model": record.id, "warnings": info["warnings"], "metrics": info["metrics"]}
    return Outcome(result, register=partial(products.add, record))
