"""One attempt at a job: what its function is given, and how its exceptions are judged."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from traceback import format_exception_only

from sqlalchemy import select

from models_store import catalog
from models_store.errors import Gone, Problem
from models_store.files import StoredFile
from models_store.jobs import bulk
from models_store.jobs.leases import Ending, Fault, Outcome
from models_store.store import Store
from models_store.tables import DatasetRecord, Job, ModelRecord
from polyrdm import models
from polyrdm.dataset import Dataset
from polyrdm.errors import CalculationError, InputError
from polyrdm.model import Model
from polyrdm.subject import Subject
from polyrdm.types import Progress, Spec

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Attempt:
    """A job's function reads the registry through this. Only the `Outcome` that it returns changes it."""

    store: Store
    job: Job
    scratch: Path
    progress: Progress

    @property
    def output(self) -> Path:
        """Where to write the job's one file."""
        return self.scratch / f"{self.job.lease}.h5"

    @property
    def log(self) -> Path:
        return self.store.files.log(self.job.id, len(self.job.attempts))

    def keep(self) -> StoredFile:
        """Store the finished `output`."""
        return self.store.files.keep(self.output, self.output.stem)

    def spec[S: Spec](self, kind: type[S]) -> S:
        return kind.model_validate(bulk.whole_spec(self.store.files, self.job))

    def subject[S: Subject](self, kind: type[S], of_parent: bool = False) -> S:
        with self.store.read() as session:
            job = session.get_one(Job, self.job.parent_id) if of_parent else self.job
        spec = kind.model_validate(bulk.whole_spec(self.store.files, job))
        with self.store.read() as session:
            return catalog.bound(session, self.store.files, spec)

    @property
    def parent_kind(self) -> str:
        with self.store.read() as session:
            return str(session.scalar(select(Job.kind).filter_by(id=self.job.parent_id)))

    def upload(self) -> tuple[StoredFile, Path]:
        if (file := self.job.file) is None:
            raise Gone("file", "the upload is no longer kept; import the file again")
        return file, self.store.files.checked(file, "file")

    def model(self, model_id: str) -> Model:
        return load_model(self.store, model_id)

    @contextmanager
    def dataset(self, dataset_id: str) -> Iterator[tuple[DatasetRecord, Dataset]]:
        with self.store.read() as session:
            record = catalog.find(session, DatasetRecord, dataset_id)
        with Dataset(self.store.files.checked(record.file, f"dataset {record.name}")) as dataset:
            yield record, dataset

    def run(self) -> Ending:
        try:
            outcome: Outcome = import_module(f"worker.kinds.{self.job.kind}").run(self)
            result, whole = bulk.split(self.store.files, str(self.job.lease), outcome.result)
        except InputError as error:
            return Problem.refusing(error)
        except CalculationError as error:
            return Problem.of(422, str(error))
        except Exception as error:
            log.exception("attempt failed", extra={"job": self.job.id})
            return Fault(f"it raised {format_exception_only(error)[-1].strip()[:1000]}")
        return replace(outcome, result=result, result_file=whole)


@lru_cache(maxsize=8)
def load_model(store: Store, model_id: str) -> Model:
    """The model with a given id never changes."""
    with store.read() as session:
        record = catalog.find(session, ModelRecord, model_id)
    return models.load_model(store.files.checked(record.file, f"model {record.name}"))
