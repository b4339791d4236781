"""A job on the service: following it, and fetching what it made."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal, Self

from polyrdm.client.connection import Connection, route
from polyrdm.client.download import download
from polyrdm.client.records import JobState, Status
from polyrdm.errors import CalculationError, InputError
from polyrdm.formats import format_of
from polyrdm.progress_bar import progress_bar
from polyrdm.requests import FileOptions
from polyrdm.table import Columns, columns

if TYPE_CHECKING:
    from polyrdm.result import Result
    from polyrdm.result.file import ResultFile

_POLL_SECONDS = 1


class JobFailed(CalculationError):
    """A job failed or was cancelled. `job` can show its log, or be retried."""

    def __init__(self, job: Job) -> None:
        error = job.state.error
        super().__init__(f"job {job.id} {job.status}" + (f": {error.detail}" if error else ""))
        self.job = job


class Job:
    """`state` is the service's latest word on it. A job goes on whether or not anyone waits for it."""

    def __init__(self, connection: Connection, answer: object) -> None:
        self._connection, self.state = connection, JobState.model_validate(answer)
        self.id = self.state.id

    def __repr__(self) -> str:
        return f"<Job {self.id}: {self.state.kind} {self.state.label}, {self.status}>"

    @property
    def status(self) -> Status:
        return self.state.status

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")

    def refresh(self, wait: float = 0) -> Self:
        """Ask for the state, once the job has ended or `wait` seconds have passed."""
        self.state = JobState.model_validate(self._connection.get(self._route(), wait=wait))
        return self

    def wait(self) -> dict[str, Any]:
        """The job's JSON result, once there is one. Raises `JobFailed` if there will be none."""
        with progress_bar(f"{self.state.kind} {self.state.label}", self._connection.progress) as report:
            while not self.ended:
                progress = self.refresh(_POLL_SECONDS).state.progress
                report(progress.done, progress.total, progress.rmse, progress.seconds_left)
        if self.state.abridged:
            self.refresh()
        if self.status != "succeeded":
            raise JobFailed(self)
        return self.state.result or {}

    def cancel(self) -> Self:
        return self._act("cancel")

    def retry(self) -> Self:
        return self._act("retry")

    def delete(self) -> None:
        self._connection.request("DELETE", self._route())

    def request(self) -> dict[str, Any]:
        """What the job was asked, with names and defaults resolved."""
        return dict(self._connection.get(self._route("request")))

    def log(self) -> str:
        """Each attempt's error, and PySCF's output."""
        return self._connection.request("GET", self._route("log")).text

    def rows(self, status: Status | None = None) -> Iterator[Job]:
        """A dataset job's conformations, which are jobs of their own."""
        answers = self._connection.items(self._route("rows"), status=status)
        return (Job(self._connection, answer) for answer in answers)

    def load(self) -> Result:
        """The matrices of a prediction, relaxation or reference, with the job's result as their summary."""
        with self._opened() as file:
            if file.frames.is_batch:
                raise InputError("conformations", f"job {self.id} is a batch; call its load_batch()")
            return replace(file.result(), summary=self.wait())

    def load_batch(self) -> list[Result]:
        """One result for each conformation. All share the batch's summary."""
        with self._opened() as file:
            return [replace(file.result(row), summary=self.wait()) for row in range(len(file.frames))]

    def table(self) -> Columns:
        """The result of a trajectory or a prediction, as arrays with a row for each frame."""
        return columns(self.wait())

    def download(
        self,
        path: Path | str,
        what: Literal["rdm1", "rdm2", "overlap", "xyz", "analysis"] = "rdm1",
        *,
        format: str | None = None,
        part: Literal["cumulant", "full"] | None = None,
        row: int | None = None,
        block: Sequence[int] | None = None,
        **options: Any,
    ) -> Path:
        """Wait for the job and save one of its files. By default the path's suffix names the format.

        The `options` are a cube's `of` and `region`, and `equivalent` for charges.
        """
        self.wait()
        format = None if what == "xyz" else format or format_of(path)
        place = None if block is None else ",".join(map(str, block))
        return download(
            self._connection,
            self._route(what),
            path,
            format=format,
            part=part,
            row=row,
            block=place,
            **FileOptions.checked(options).model_dump(exclude_defaults=True),
        )

    def orbitals(self) -> dict[str, Any]:
        """The `labels` of the matrices' orbitals, and `block_starts`, the first of each block."""
        self.wait()
        return dict(self._connection.get(self._route("orbitals")))

    def atoms(self, row: int = 0) -> dict[str, Any]:
        """The `elements`, `positions` and `bonds` of one frame."""
        self.wait()
        return dict(self._connection.get(self._route("atoms"), row=row))

    def heat_map(self, first: int = 0, count: int | None = None, row: int = 0) -> dict[str, Any]:
        """The sizes of the 1-RDM's elements on `count` blocks from `first`, as the web page shows them."""
        self.wait()
        return dict(self._connection.get(self._route("heat_map"), first=first, count=count, row=row))

    @contextmanager
    def _opened(self) -> Iterator[ResultFile]:
        from polyrdm.result.file import ResultFile

        with TemporaryDirectory() as folder, ResultFile(self.download(Path(folder, "result.h5"))) as file:
            yield file

    def _act(self, action: str) -> Self:
        self.state = JobState.model_validate(self._connection.request("POST", self._route(action)).json())
        return self

    def _route(self, *steps: str) -> str:
        return route("jobs", self.id, *steps)
