from contextlib import ExitStack

from models_store.jobs.leases import Outcome
from models_store.jobs.specs import AnalysisJob
from polyrdm.analysis.report_file import write_report
from worker.attempt import Attempt


def run(attempt: Attempt) -> Outcome:
    spec = attempt.spec(AnalysisJob)
    models = {name: attempt.model(model_id) for name, model_id in spec.models.items()}
    with ExitStack() as stack:
        datasets = {name: stack.enter_context(attempt.dataset(id))[1] for name, id in spec.datasets.items()}
        report = spec.request.run(models, datasets, attempt.progress)
    write_report(attempt.output, report)
    return Outcome({key: value for key, value in report.items() if key != "series"}, attempt.keep())
