"""A worker process's work: claim a job, keep its lease while it runs, and commit how it ended."""

import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Lock, Timer
from typing import NoReturn

from models_store.database import UNAVAILABLE
from models_store.errors import Problem, TurnedAway
from models_store.files import remove
from models_store.jobs import capacity, leases
from models_store.jobs.leases import Ending, Fault
from models_store.store import Change, Store
from models_store.tables import Job, Worker
from polyrdm.errors import InputError
from worker import TURNED_AWAY
from worker.calculator import Calculator

log = logging.getLogger(__name__)

WATCH_SECONDS = 0.4
RENEWALS_PER_LEASE = 6
SIGN_OFF_SECONDS = 5
STEADY_SECONDS = 10
LARGE_JOB_BYTES = 2 * 10**9
WATCHERS_AT_FULL_RATE = 10
"""More workers than this look less often, so that together they ask no more of the database."""


class Runner:
    """`run` is the Celery task. `keep` runs beside it, in a thread of its own."""

    def __init__(self, store: Store, worker: Worker) -> None:
        self.stopping = Event()
        self._store, self._worker = store, worker
        self._scratch = store.files.scratch / worker.id
        self._calculator: Calculator | None = None
        self._job: Job | None = None
        self._progress: tuple[int, int] | None = None
        self._since, self._peers, self._threads = time.monotonic(), 1, 1
        self._turn = Lock()  # Held to change which job is current, and to act on the current one.

    def sign_on(self) -> None:
        remove(self._scratch)
        try:
            self._commit(lambda change: leases.sign_on(change, self._worker))
        except TurnedAway as error:
            self.leave(error)
        self._since = time.monotonic()
        log.info("worker ready", extra={"worker": self._worker.id})

    def run(self, job_id: str) -> None:
        if (job := self._claim(job_id)) is None:
            return
        try:
            ending = self._attempt(job)
        except (OSError, *UNAVAILABLE) as error:
            ending = Fault(f"it could not start: {error}")
        try:
            self._finish(job, ending)
        finally:
            with self._turn:
                self._job = self._progress = None
                # A new process gives back the memory of a large job, and forgets the state of a broken one.
                if isinstance(ending, Fault) or job.memory_bytes > LARGE_JOB_BYTES:
                    self._kill()
            for leftover in self._scratch.glob("*"):
                remove(leftover)

    def keep(self) -> NoReturn:
        """Renew the lease, report progress, and stop a calculation whose lease is gone."""
        renewed, renewal = 0.0, self._store.settings.lease_seconds / RENEWALS_PER_LEASE
        while not self.stopping.wait(
            min(WATCH_SECONDS * max(self._peers / WATCHERS_AT_FULL_RATE, 1), renewal)
        ):
            try:
                if time.monotonic() - renewed > renewal or self._progress:
                    self._renew()
                    self._store.database.rest()
                    renewed = time.monotonic()
                self._stop_if_revoked()
            except TurnedAway as error:
                self.leave(error)
            except (OSError, *UNAVAILABLE) as error:
                log.warning("the database is unavailable", extra={"error": str(error)})
                self.stopping.wait(1)
        self._sign_off()

    def leave(self, error: TurnedAway) -> NoReturn:
        log.error("turned away", extra={"worker": self._worker.id, "error": str(error)})
        self._sign_off(TURNED_AWAY)

    def _claim(self, job_id: str) -> Job | None:
        while True:
            with self._turn, suppress(leases.NoRoom):
                try:
                    with self._store.write() as change:
                        job = leases.claim(change, job_id, self._worker)
                        if job is not None and job.queue != "fast":
                            most = self._store.settings.threads
                            self._threads = capacity.threads_for_a_job(change.session, self._worker, most)
                except (OSError, TurnedAway, *UNAVAILABLE):
                    return None  # The job will be sent again.
                self._job = job
                return job
            time.sleep(1)

    def _attempt(self, job: Job) -> Ending:
        self._scratch.mkdir(exist_ok=True)
        if self._worker.queue == "fast":
            from worker.attempt import Attempt  # Only this worker needs the science in its own process.

            return Attempt(self._store, job, self._scratch, self._report).run()
        with self._turn:
            if self._calculator is None or not self._calculator.alive:
                self._calculator = Calculator(self._scratch, self._store.settings.nice)
        return self._calculator.run(job, self._threads, self._report)

    def _finish(self, job: Job, ending: Ending) -> None:
        try:
            held = self._commit(lambda change: leases.finish(change, job, ending))
        except InputError as error:
            self._finish(job, Problem.refusing(error))
            return
        said = ending.reason if isinstance(ending, Fault) else getattr(ending, "detail", None)
        seconds = round(time.time() - (job.started or 0), 3)
        details = {"job": job.id, "kind": job.kind, "worker": self._worker.id, "seconds": seconds}
        log.info("attempt ended" if held else "lease lost", extra=details | {"error": said})

    def _commit[T](self, action: Callable[[Change], T]) -> T:
        """Hours of work may hang on this commit, so it waits for the database as long as it takes."""
        while True:
            try:
                with self._store.write() as change:
                    return action(change)
            except (OSError, *UNAVAILABLE):
                if self.stopping.wait(1):
                    os._exit(1)

    def _report(self, done: int, total: int) -> None:
        self._progress = done, total

    def _renew(self) -> None:
        job, progress, self._progress = self._job, self._progress, None
        if time.monotonic() - self._since > STEADY_SECONDS:
            self._worker.crashes = 0
        with self._store.write() as change:
            leases.heartbeat(change, self._worker, job, progress)
            self._peers = sum(capacity.live_workers(change.session, change.now).values())

    def _stop_if_revoked(self) -> None:
        if (job := self._job) is None or self._calculator is None:
            return
        with self._store.read() as session:
            if leases.is_held(session, job):
                return
        with self._turn:
            if self._job is job:
                self._kill()

    def _kill(self) -> None:
        if self._calculator is not None:
            self._calculator.kill()

    def _sign_off(self, status: int = 0) -> NoReturn:
        Timer(SIGN_OFF_SECONDS, os._exit, [status or 1]).start()
        self._turn.acquire()
        with suppress(OSError, *UNAVAILABLE), self._store.write() as change:
            leases.sign_off(change, self._worker)
        self._kill()
        remove(self._scratch)
        os._exit(status)
