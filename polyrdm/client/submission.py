"""One method for each route that makes a job. Each returns at once."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from polyrdm import requests
from polyrdm.client.connection import Connection, route
from polyrdm.client.job import Job
from polyrdm.client.records import StructureEntry
from polyrdm.errors import InputError
from polyrdm.formats import format_of
from polyrdm.requests import takes
from polyrdm.structure import Structure
from polyrdm.structure.reading import ensemble_of
from polyrdm.subject import Atoms


class Submitter:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    @takes(requests.PredictionSpec)
    def prediction(self, model: str, **fields: Any) -> Job:
        return self._job(route("predictions"), fields, model=model)

    @takes(requests.TrajectorySpec)
    def trajectory(self, model: str, **fields: Any) -> Job:
        return self._job(route("trajectories"), fields, model=model)

    @takes(requests.RelaxationSpec)
    def relaxation(self, model: str, **fields: Any) -> Job:
        return self._job(route("relaxations"), fields, model=model)

    @takes(requests.Straining)
    def scan(self, model: str, **fields: Any) -> Job:
        return self._job(route("scans"), fields, model=model)

    @takes(requests.BatchSpec)
    def energies(self, model: str, **fields: Any) -> Job:
        return self._job(route("energies"), fields, model=model)

    @takes(requests.ReferenceSpec)
    def reference(self, family: str | None = None, **fields: Any) -> Job:
        return self._job(route("references"), fields, family=family)

    @takes(requests.DatasetSpec)
    def dataset(self, name: str, family: str | None = None, **fields: Any) -> Job:
        """Compute `count` conformations drawn around the chain, the given `conformations`, or a structure's
        frames."""
        return self._job(route("datasets"), fields, name=name, family=family)

    @takes(requests.Sampling)
    def extension(self, dataset: str, **fields: Any) -> Job:
        """Add rows to a dataset, of its own sequences unless others are given."""
        return self._job(route("datasets", dataset, "extend"), fields)

    def dataset_file(self, name: str, path: Path | str, *, recompute_energy: bool = False) -> Job:
        """Upload and import a dataset file."""
        answer = self._connection.upload(
            route("datasets", "import"), Path(path), name=name, recompute_energy=recompute_energy
        )
        return Job(self._connection, answer)

    @takes(requests.TrainingSpec)
    def training(self, name: str, datasets: str | Sequence[str], **fields: Any) -> Job:
        names = [datasets] if isinstance(datasets, str) else datasets
        return self._job(route("models"), fields, name=name, datasets=names)

    @takes(requests.LearningSpec)
    def learning(
        self, name: str, *, base: str | None = None, datasets: Sequence[str] = (), **fields: Any
    ) -> Job:
        return self._job(route("models", "learn"), fields, name=name, base=base, datasets=datasets)

    def model_file(self, name: str, path: Path | str) -> Job:
        """Upload and import a model file."""
        return Job(
            self._connection, self._connection.upload(route("models", "import"), Path(path), name=name)
        )

    @takes(requests.EvaluationSpec)
    def evaluation(self, model: str, dataset: str, **fields: Any) -> Job:
        return self._job(route("evaluations"), fields, model=model, dataset=dataset)

    def analysis(self, analysis: str, **fields: Any) -> Job:
        """Its report and pictures come from `job.download("x.png", "analysis")`."""
        return self._job(route("analyses"), fields, analysis=analysis)

    def _job(self, path: str, fields: Mapping[str, object], **named: object) -> Job:
        return Job(self._connection, self._connection.post(path, self.body({**fields, **named})))

    def body(self, fields: dict[str, Any]) -> dict[str, Any]:
        """A structure may be an upload's id or entry, the path of a file to upload, or atoms of any kind."""
        sent = partial(self._sent, cluster=bool(fields.get("cluster")))
        one = {"structure": sent(fields["structure"])} if fields.get("structure") is not None else {}
        return (
            fields
            | one
            | ({"structures": list(map(sent, fields["structures"]))} if fields.get("structures") else {})
        )

    def upload(self, path: Path | str, format: str | None = None) -> StructureEntry:
        if not Path(path).is_file():
            raise InputError("structure", f"there is no file {path}")
        format, name = format or format_of(path), "".join(filter(str.isprintable, Path(path).name))[-100:]
        answer = self._connection.upload(route("structures"), Path(path), format=format, name=name or None)
        return StructureEntry.model_validate(answer)

    def _sent(self, structure: object, cluster: bool) -> object:
        if isinstance(structure, Path) or (isinstance(structure, str) and "." in structure):
            structure = self.upload(structure)
        if isinstance(structure, StructureEntry):
            return structure.id
        if isinstance(structure, Structure):
            return Atoms.of(structure)
        if isinstance(structure, str | Mapping) or not (ensemble := ensemble_of(structure)):
            return structure
        frames = ensemble.frames(cluster)
        return Atoms(elements=frames.structure.elements, positions=frames.geometries.tolist())
