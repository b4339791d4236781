"""The answers that several resources share: jobs, stored files and pages."""

from collections.abc import Callable
from datetime import datetime
from operator import not_
from typing import Annotated, Any, Literal

from fastapi import Depends, Path, Query
from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import to_json
from sqlalchemy import Select
from sqlalchemy.orm import InstrumentedAttribute, Session

from models_store.errors import Problem
from models_store.jobs.bulk import summary
from models_store.tables import Job
from polyrdm.cost import Outlook
from polyrdm.types import Name

MOST_IN_A_LIST, _MOST_TEXT = 3900, 400
"""Bytes of JSON, so that a page of 50 jobs has under 200 kB."""

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
NameOrId = Annotated[Name, Path(description="A name in any letter case, or an id", examples=["butane"])]


class View(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class OpenResult(BaseModel):
    """The documented part of a job's result. What was asked for adds to it."""

    model_config = ConfigDict(extra="allow")


class FileView(View):
    sha256: str
    size: int = Field(description="bytes")


def _is_none(value: object) -> bool:
    return value is None


class ProgressView(View):
    done: int
    total: int
    rmse: float | None = Field(
        None, exclude_if=_is_none, description="While learning: the scaled error so far"
    )
    seconds_left: float | None = Field(None, exclude_if=_is_none, description="While learning: of this round")


class AttemptView(View):
    worker: str
    started: datetime
    finished: datetime
    error: str | None


class JobView[T](View):
    id: str
    kind: str
    label: str
    status: Status
    progress: ProgressView
    error: Problem | None
    result: T | None
    uses: list[str] = Field(description="The ids of the structures, datasets and models that it reads")
    queue: str | None
    worker: str | None = Field(description="That of the latest attempt")
    attempts: list[AttemptView] = Field(description="Those that have ended")
    file: FileView | None
    created: datetime
    started: datetime | None
    finished: datetime | None
    expires: datetime | None = Field(description="When the job's file will be removed")
    abridged: bool = Field(
        False, exclude_if=not_, description="In a list: that its largest parts were left out or cut short"
    )


AnyJob = JobView[dict[str, Any]]
_COPIED = [name for name in AnyJob.model_fields if name not in ("progress", "abridged")]


def job_view(job: Job) -> AnyJob:
    progress = ProgressView(done=job.done, total=job.total)
    if job.outlook and not job.ended:
        outlook = Outlook(**job.outlook)
        progress.rmse, progress.seconds_left = outlook.rmse, round(outlook.seconds_left(job.total - job.done))
    return AnyJob.model_validate({name: getattr(job, name) for name in _COPIED} | {"progress": progress})


def job_summary(job: Job) -> AnyJob:
    """The whole job, if that is small."""
    view = job_view(job)
    if job.result_file is None and len(to_json(view)) <= MOST_IN_A_LIST:
        return view
    view.abridged, view.label, view.result = True, _clipped(view.label), view.result and summary(view.result)
    view.attempts, view.uses = view.attempts[-1:], view.uses[:5]
    for attempt in view.attempts:
        attempt.error = attempt.error and _clipped(attempt.error)
    if error := view.error:
        view.error = Problem.of(error.status, _clipped(error.detail))
    return view


def _clipped(text: str) -> str:
    while len(to_json(text)) > _MOST_TEXT:
        text = f"{text[: min(len(text) * 3 // 4, _MOST_TEXT)]}…"
    return text


class Page[T](BaseModel):
    items: list[T]
    next: str | None = Field(description="Give this as `cursor` for the next page; null on the last")


class Paging:
    """Lists are read by id and not by offset, so a late page is as quick as the first."""

    def __init__(self, limit: int, cursor: str | None) -> None:
        self._limit, self._cursor = limit, cursor

    def page[T](
        self,
        session: Session,
        query: Select[Any],
        key: InstrumentedAttribute[str],
        view: Callable[[Any], T],
        newest_first: bool = True,
    ) -> Page[T]:
        if self._cursor is not None:
            query = query.where(key < self._cursor if newest_first else key > self._cursor)
        records = session.scalars(
            query.order_by(key.desc() if newest_first else key).limit(self._limit + 1)
        ).all()
        shown = records[: self._limit]
        return Page(items=list(map(view, shown)), next=shown[-1].id if len(records) > self._limit else None)


async def _paging(limit: Annotated[int, Query(ge=1, le=1000)] = 50, cursor: Name | None = None) -> Paging:
    return Paging(limit, cursor)


Paged = Annotated[Paging, Depends(_paging)]
