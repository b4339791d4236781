from functools import partial

from models_store.jobs import products
from models_store.jobs.leases import Outcome
from models_store.jobs.specs import EvaluationRequest
from models_store.tables import Evaluation
from polyrdm.evaluation import evaluate
from worker.attempt import Attempt


def run(attempt: Attempt) -> Outcome:
    spec = attempt.spec(EvaluationRequest)
    with attempt.dataset(spec.dataset) as (source, dataset):
        scores = evaluate(attempt.model(spec.model), dataset, spec.energies, spec.purify, attempt.progress)
    metrics = scores.model_dump(mode="json") | {"dataset": source.name}
    record = Evaluation(id=attempt.job.id, model_id=spec.model, dataset_id=source.id, metrics=metrics)
    return Outcome(
        metrics | {"model": spec.model, "dataset": source.id}, register=partial(products.add, record)
    )
