"""The service's answers. Fields that are not named here are attributes all the same."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Record(BaseModel):
    model_config = ConfigDict(extra="allow")


class Problem(Record):
    status: int
    detail: str


class JobProgress(Record):
    done: int
    total: int
    rmse: float | None = None
    seconds_left: float | None = None


class JobState(Record):
    id: str
    kind: str
    label: str
    status: Status
    progress: JobProgress
    error: Problem | None
    result: dict[str, Any] | None
    created: datetime
    started: datetime | None
    finished: datetime | None
    abridged: bool = False


class Entry(Record):
    id: str
    name: str
    family: str | None
    level: dict[str, Any]
    created: datetime


class DatasetEntry(Entry):
    rows: int
    cumulant_range: int | None
    parts: list[dict[str, Any]]


class ModelEntry(Entry):
    shipped: bool
    method: str
    settings: dict[str, Any]
    datasets: list[dict[str, Any]]
    metrics: list[dict[str, Any]]
    warnings: list[str]


class StructureEntry(Record):
    id: str
    name: str | None
    formula: str
    n_atoms: int
    n_frames: int
    periodic: bool
    created: datetime


class Health(Record):
    version: str
    workers: dict[str, int]
