"""Keeps the queues true to the database, takes back expired leases, and removes expired files."""

import logging
import time
from collections import Counter
from contextlib import suppress
from threading import Event

from sqlalchemy import select

from app.api.conversions import Conversions
from models_store.files import remove
from models_store.jobs import actions, leases
from models_store.settings import QUEUES
from models_store.store import Store, is_backing_up
from models_store.tables import Job, Worker
from worker.broker import Broker

log = logging.getLogger(__name__)

DISPATCH_SECONDS, TIDY_SECONDS, SWEEP_SECONDS = 0.25, 1, 10
MESSAGES_AHEAD = 4
FIRST_RESEND, LAST_RESEND = 2.0, 15.0
LEFTOVER_SECONDS = 3600


class Reconciler:
    def __init__(self, store: Store, broker: Broker, conversions: Conversions) -> None:
        self._store, self._broker, self._conversions = store, broker, conversions
        self._sent: dict[str, tuple[float, float]] = {}  # By job: when it counts as lost, and that delay.
        self._tidied = self._lenient_until = 0.0
        self._nudge = Event()
        self._closed = False

    def announce(self, job: Job) -> None:
        """A quick job is sent at once. Others take their turn."""
        if job.queue == "fast":
            self._send(job.id, job.queue)
        else:
            self._nudge.set()

    def close(self) -> None:
        self._closed = True
        self._nudge.set()

    def run(self) -> None:
        swept = 0.0
        while not self._closed:
            try:
                self._dispatch()
                if time.time() - self._tidied > TIDY_SECONDS:
                    self._tidy()
                if time.time() - swept > SWEEP_SECONDS:
                    swept = time.time()
                    self._sweep()
            except Exception as error:
                log.warning("the reconciler cannot work", extra={"error": repr(error)})
                time.sleep(1)
            self._nudge.wait(DISPATCH_SECONDS)
            self._nudge.clear()

    def _dispatch(self) -> None:
        """Send the head of each queue. A message seems lost only if a worker stands idle all the same."""
        stale, due = set(self._sent), []
        with self._store.read() as session:
            workers = Counter(session.scalars(select(Worker.queue)))
            busy = Counter(session.scalars(select(Job.queue).where(Job.status == "running")))
            for queue in QUEUES:
                head = select(Job.id).filter_by(status="queued", queue=queue).order_by(Job.position, Job.id)
                for job_id in session.scalars(head.limit(MESSAGES_AHEAD * workers[queue])):
                    stale.discard(job_id)
                    lost_at, _ = self._sent.get(job_id, (None, None))
                    if lost_at is None or (lost_at < time.monotonic() and busy[queue] < workers[queue]):
                        due.append((job_id, queue))
        for job_id in stale:
            del self._sent[job_id]
        for job_id, queue in due:
            if not self._send(job_id, queue):
                break

    def _send(self, job_id: str, queue: str) -> bool:
        _, delay = self._sent.get(job_id, (0, FIRST_RESEND / 2))
        delay = min(2 * delay, LAST_RESEND)
        self._sent[job_id] = time.monotonic() + delay, delay
        return self._broker.send(job_id, queue)

    def _tidy(self) -> None:
        lease = self._store.settings.lease_seconds
        with self._store.write() as change:
            # If we could not write for a while, workers could not renew their leases. Give them time to.
            if (now := time.time()) - self._tidied > 2 * TIDY_SECONDS + lease / 4:
                self._lenient_until = now + lease / 2
            if now > self._lenient_until:
                leases.expire(change)
            actions.expire_files(change)
        self._tidied = now

    def _sweep(self) -> None:
        """Remove old conversions, drafts that a crash left behind, and what was held for a backup."""
        files = self._store.files
        with self._store.write() as change:
            workers = set(change.session.scalars(select(Worker.id)))
            change.obsolete += [] if is_backing_up(change) else files.held.iterdir()
        self._store.database.rest()
        self._store.database.mark_host()
        self._conversions.trim()
        for path in files.scratch.iterdir():
            with suppress(FileNotFoundError):
                if path.name not in workers and time.time() - path.stat().st_mtime > LEFTOVER_SECONDS:
                    remove(path)
