"""The service's routes as methods."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from polyrdm import requests
from polyrdm.chain import ChainSpec
from polyrdm.client.connection import Connection, given, route
from polyrdm.client.download import download
from polyrdm.client.job import Job
from polyrdm.client.records import DatasetEntry, Health, ModelEntry, Status, StructureEntry
from polyrdm.client.submission import Submitter
from polyrdm.cost import Cost
from polyrdm.family import Family, read_family
from polyrdm.requests import takes
from polyrdm.table import Columns
from polyrdm.types import plain

if TYPE_CHECKING:
    from polyrdm.result import Result

DEFAULT_URL = "http://127.0.0.1:8000"


class Client(AbstractContextManager["Client"]):
    """A connection to a service. Names stand for datasets and models wherever ids do.

    `url` and `api_key` default to POLYRDM_URL and POLYRDM_API_KEY. A request is repeated for `patience`
    seconds while the service is away. `progress` turns the bars on or off. `submit` starts any kind of job.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        patience: float = 300,
        progress: bool | None = None,
    ) -> None:
        url, api_key = url or os.getenv("POLYRDM_URL") or DEFAULT_URL, api_key or os.getenv("POLYRDM_API_KEY")
        self._connection = Connection(url, api_key, patience, progress)
        self.submit = Submitter(self._connection)

    def __repr__(self) -> str:
        return f"<Client of {self._connection.url}>"

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.http.close()

    @takes(requests.PredictionSpec, but="conformations")
    def predict(self, model: str, **fields: Any) -> Result:
        """The density matrices. For several conformations or frames at once, use `submit.prediction`."""
        return self.submit.prediction(model, **fields).load()

    @takes(requests.TrajectorySpec)
    def trajectory(self, model: str, **fields: Any) -> Columns:
        """The `properties` of the frames that `select` picks, as arrays with a row for each."""
        return self.submit.trajectory(model, **fields).table()

    @takes(requests.RelaxationSpec)
    def relax(self, model: str, **fields: Any) -> Result:
        """The prediction at the least energy: free, at a `length` in ångström, or under `tension_nn`."""
        return self.submit.relaxation(model, **fields).load()

    @takes(requests.ReferenceSpec)
    def reference(self, family: str | None = None, **fields: Any) -> Result:
        """A converged HF, DFT or CCSD calculation."""
        return self.submit.reference(family, **fields).load()

    @takes(requests.Straining)
    def scan(self, model: str, **fields: Any) -> dict[str, Any]:
        """Energy and force at each of `strains`, with the distances relaxed."""
        return self.submit.scan(model, **fields).wait()

    @takes(requests.BatchSpec)
    def energies(self, model: str, **fields: Any) -> dict[str, Any]:
        """The local energy and its gradient, with no matrix predicted."""
        return self.submit.energies(model, **fields).wait()

    @takes(requests.LearningSpec)
    def learn(self, name: str, **fields: Any) -> dict[str, Any]:
        """A model of the polymer of a `structure` or of `smiles`, reusing the references of any `base`."""
        return self.submit.learning(name, **fields).wait()

    def job(self, id: str) -> Job:
        return Job(self._connection, self._connection.get(route("jobs", id)))

    def jobs(self, status: Status | None = None, kind: str | None = None) -> Iterator[Job]:
        """Newest first."""
        answers = self._connection.items(route("jobs"), status=status, kind=kind)
        return (Job(self._connection, answer) for answer in answers)

    def cost(self, kind: Literal["dataset", "training", "evaluation", "learning"], **fields: Any) -> Cost:
        """What a job with these fields of the API would take. None is made."""
        return Cost(**self._connection.post(route("costs", kind), self.submit.body(fields)))

    def family(self, name: str) -> Family:
        return Family.model_validate(self._connection.get(route("families", name)))

    def families(self) -> list[Family]:
        return list(map(Family.model_validate, self._connection.items(route("families"))))

    def add_family(self, family: Family | Mapping[str, Any] | Path | str) -> Family:
        """Register a family, given as an object or as the path of its JSON."""
        family = read_family(family) if isinstance(family, Path | str) else family
        body = family.model_dump() if isinstance(family, Family) else family
        return Family.model_validate(self._connection.post(route("families"), body))

    def delete_family(self, name: str) -> None:
        self._connection.request("DELETE", route("families", name))

    def add_structure(self, path: Path | str, format: str | None = None) -> StructureEntry:
        """Upload a file once, to give as `structure` many times. By default its suffix names the format."""
        return self.submit.upload(path, format)

    @takes(requests.BuildSpec)
    def build_structure(self, smiles: str | Sequence[str], **fields: Any) -> StructureEntry:
        """Build a chain on the service, which keeps it as it does an upload."""
        answer = self._connection.post(route("structures", "build"), {"smiles": smiles, **fields})
        return StructureEntry.model_validate(answer)

    def atoms(self, structure: str, row: int = 0) -> dict[str, Any]:
        """The `elements`, `positions` and `bonds` of one frame of an upload."""
        return dict(self._connection.get(route("structures", structure, "atoms"), row=row))

    def structure(self, id: str) -> StructureEntry:
        return StructureEntry.model_validate(self._connection.get(route("structures", id)))

    def structures(self) -> list[StructureEntry]:
        return list(map(StructureEntry.model_validate, self._connection.items(route("structures"))))

    def delete_structure(self, id: str) -> None:
        self._connection.request("DELETE", route("structures", id))

    def dataset(self, name: str) -> DatasetEntry:
        return DatasetEntry.model_validate(self._connection.get(route("datasets", name)))

    def datasets(self) -> list[DatasetEntry]:
        return list(map(DatasetEntry.model_validate, self._connection.items(route("datasets"))))

    def export_dataset(self, name: str, path: Path | str) -> Path:
        return download(self._connection, route("datasets", name, "export"), path)

    def delete_dataset(self, name: str) -> None:
        self._connection.request("DELETE", route("datasets", name))

    @takes(requests.DatasetSpec)
    def geometries(self, family: str | None = None, **fields: Any) -> dict[str, Any]:
        """A dataset's uncomputed rows. Saved as JSON, they are the input of `polyrdm compute`."""
        return dict(
            self._connection.post(route("geometries"), self.submit.body({"family": family, **fields}))
        )

    def model(self, name: str) -> ModelEntry:
        return ModelEntry.model_validate(self._connection.get(route("models", name)))

    def models(self) -> list[ModelEntry]:
        return list(map(ModelEntry.model_validate, self._connection.items(route("models"))))

    def export_model(self, name: str, path: Path | str) -> Path:
        """A file that `polyrdm.predict` and the command line use with no service."""
        return download(self._connection, route("models", name, "export"), path)

    def import_model(self, name: str, path: Path | str) -> ModelEntry:
        return self.model(self.submit.model_file(name, path).wait()["model"])

    def delete_model(self, name: str) -> None:
        self._connection.request("DELETE", route("models", name))

    @takes(ChainSpec)
    def xyz(self, family: str, **fields: Any) -> str:
        body = plain({"family": family, **fields})
        return self._connection.request("POST", route("chains", "xyz"), json=body).text

    def read_xyz(self, path: Path | str, family: str | None = None) -> dict[str, Any]:
        """The `family` and `sequence` in an XYZ file, with `distances` or its frames' `conformations`."""
        return self._read("from-xyz", path, family=family)

    def read_csv(
        self,
        path: Path | str,
        family: str,
        *,
        monomers: int | None = None,
        sequence: Sequence[str] | None = None,
    ) -> dict[str, Any]:
        """The `family`, the `sequence`, and the `conformations` in a table with a row for each."""
        return self._read("from-csv", path, family=family, monomers=monomers, sequence=sequence)

    def health(self) -> Health:
        """Waits, within the client's patience, until the service can run jobs."""
        return Health.model_validate(self._connection.get("/health"))

    def metrics(self) -> str:
        """In Prometheus's text format."""
        return self._connection.request("GET", "/metrics").text

    def _read(self, kind: str, path: Path | str, **parameters: object) -> dict[str, Any]:
        options = {"params": given(parameters), "content": Path(path).read_bytes()}
        return dict(self._connection.request("POST", route("chains", kind), **options).json())
