"""One thread that wakes every request that waits for a job. A waiting request holds no connection."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Event

from sqlalchemy import bindparam, select
from sqlalchemy.orm import defer

from models_store.database import UNAVAILABLE
from models_store.store import Store
from models_store.tables import Job

QUICKEST, SLOWEST = 0.001, 0.1
PATIENCE = 0.05
"""The pause between looks, as a share of the time that the newest request has waited."""

_ENDED = (
    select(Job)
    .where(Job.id.in_(bindparam("ids", expanding=True)), Job.finished.is_not(None))
    .options(defer(Job.spec))
)


@dataclass(eq=False)
class _Waiter:
    job_id: str
    answer: asyncio.Future[Job | None]
    since: float = field(default_factory=time.monotonic)

    def wake(self, job: Job | None) -> None:
        def resolve() -> None:
            if not self.answer.done():
                self.answer.set_result(job)

        self.answer.get_loop().call_soon_threadsafe(resolve)


class Watcher:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiters: set[_Waiter] = set()
        self._arrival = Event()
        self._closed = False

    async def wait(self, job_id: str, seconds: float) -> Job | None:
        """The job once it has ended; None if the time is up or the server is stopping."""
        waiter = _Waiter(job_id, asyncio.get_running_loop().create_future())
        self._waiters.add(waiter)
        self._arrival.set()
        try:
            return None if self._closed else await asyncio.wait_for(waiter.answer, seconds)
        except TimeoutError:
            return None
        finally:
            self._waiters.discard(waiter)

    def close(self) -> None:
        self._closed = True
        self._arrival.set()

    def run(self) -> None:
        while not self._closed:
            newest = max((waiter.since for waiter in self._waiters.copy()), default=None)
            time.sleep(QUICKEST)
            self._arrival.wait(
                None if newest is None else min(SLOWEST, PATIENCE * (time.monotonic() - newest))
            )
            self._arrival.clear()
            with suppress(*UNAVAILABLE):
                self._look()
        for waiter in self._waiters.copy():
            waiter.wake(None)

    def _look(self) -> None:
        waiters = self._waiters.copy()
        with self._store.read() as session:
            ended = {job.id: job for job in session.scalars(_ENDED, {"ids": [w.job_id for w in waiters]})}
        for waiter in waiters:
            if waiter.job_id in ended:
                self._waiters.discard(waiter)
                waiter.wake(ended[waiter.job_id])
