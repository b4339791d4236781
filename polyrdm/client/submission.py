"""One method for each route that makes a job. Each returns at once."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from polyrdm.arguments import (
    BatchArguments,
    DatasetArguments,
    EnergyArguments,
    ReferenceArguments,
    RelaxationArguments,
    SamplingArguments,
    ScanArguments,
    TrainingArguments,
)
from polyrdm.client.connection import Connection, route
from polyrdm.client.job import Job


class Submitter:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def prediction(self, model: str, **arguments: Unpack[BatchArguments]) -> Job:
        return self._job(route("predictions"), arguments, model=model)

    def relaxation(self, model: str, **arguments: Unpack[RelaxationArguments]) -> Job:
        return self._job(route("relaxations"), arguments, model=model)

    def scan(self, model: str, **arguments: Unpack[ScanArguments]) -> Job:
        return self._job(route("scans"), arguments, model=model)

    def energies(self, model: str, **arguments: Unpack[EnergyArguments]) -> Job:
        return self._job(route("energies"), arguments, model=model)

    def reference(self, family: str, **arguments: Unpack[ReferenceArguments]) -> Job:
        return self._job(route("references"), arguments, family=family)

    def dataset(self, name: str, family: str, **arguments: Unpack[DatasetArguments]) -> Job:
        """Compute `count` conformations drawn around the chain, or the given `conformations`."""
        return self._job(route("datasets"), arguments, name=name, family=family)

    def extension(self, dataset: str, **arguments: Unpack[SamplingArguments]) -> Job:
        """Add rows to a dataset, of its own sequences unless others are given."""
        return self._job(route("datasets", dataset, "extend"), arguments)

    def dataset_file(self, name: str, path: Path | str, *, recompute_energy: bool = False) -> Job:
        """Upload and import a dataset file."""
        answer = self._connection.upload(
            route("datasets", "import"), Path(path), name=name, recompute_energy=recompute_energy
        )
        return Job(self._connection, answer)

    def training(
        self, name: str, datasets: str | Sequence[str], **arguments: Unpack[TrainingArguments]
    ) -> Job:
        names = [datasets] if isinstance(datasets, str) else datasets
        return self._job(route("models"), arguments, name=name, datasets=names)

    def evaluation(self, model: str, dataset: str, *, energies: int = 0, purify: bool | None = None) -> Job:
        return self._job(
            route("evaluations"), {"energies": energies, "purify": purify}, model=model, dataset=dataset
        )

    def analysis(self, analysis: str, **fields: Any) -> Job:
        """Its report and pictures come from `job.download("x.png", "analysis")`."""
        return self._job(route("analyses"), fields, analysis=analysis)

    def _job(self, path: str, arguments: Mapping[str, object], **named: object) -> Job:
        return Job(self._connection, self._connection.post(path, {**arguments, **named}))
