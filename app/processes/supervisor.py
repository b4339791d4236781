"""Starts worker processes, restarts any that dies, and stops them all."""

import logging
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from threading import Event

from models_store.settings import Queue, Settings
from worker import TURNED_AWAY

log = logging.getLogger(__name__)

CHECK_SECONDS = 0.5
STOP_SECONDS = 7
LONGEST_PAUSE = 10
"""Seconds from start to start, for a worker that keeps crashing."""
MOST_CALCULATIONS = 8
THREADS_PER_FAST_WORKER = 4


class Supervisor:
    """`node` names this set of workers, which share the threads and memory of `settings`."""

    def __init__(self, settings: Settings, queues: Sequence[Queue], node: str) -> None:
        self.stopping = Event()
        self.turned_away = False
        self._settings, self._node = settings, node
        calculations = settings.processes or (1 if settings.gpu else min(settings.threads, MOST_CALCULATIONS))
        counts = {
            "fast": max(1, calculations // THREADS_PER_FAST_WORKER),
            "medium": 1,
            "heavy": 1,
            "reference": calculations,
        }
        self._slots = [(queue, number) for queue in queues for number in range(counts[queue])]

    def run(self) -> None:
        """Returns when every worker has gone, once `stopping` is set or one of them is turned away."""
        workers = {slot: self._start(*slot) for slot in self._slots}
        started = dict.fromkeys(workers, time.monotonic())
        pauses = dict.fromkeys(workers, 0.0)
        while not self.stopping.wait(CHECK_SECONDS) and not self.turned_away:
            for slot, process in workers.items():
                age = time.monotonic() - started[slot]
                if (status := process.poll()) is None or age < pauses[slot]:
                    continue
                if status == TURNED_AWAY:
                    self.turned_away = True
                    break
                log.warning("restarting a worker", extra={"queue": slot[0], "exit_status": status})
                pauses[slot] = min(2 * pauses[slot] + 1, LONGEST_PAUSE) if age < 2 * LONGEST_PAUSE else 0
                workers[slot], started[slot] = self._start(*slot), time.monotonic()
        deadline = time.monotonic() + STOP_SECONDS
        for process in workers.values():
            process.terminate()
        for process in workers.values():
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(0, deadline - time.monotonic()))
            process.kill()
            process.wait()

    def _start(self, queue: Queue, number: int) -> subprocess.Popen[bytes]:
        settings = self._settings
        # A small prediction gains little from a second thread, and would wait for it on a busy machine.
        threads = str(1 if queue == "fast" else settings.threads)
        environment = os.environ | {
            "POLYRDM_DATA_DIR": str(settings.data_dir),
            "POLYRDM_GPU": str(settings.gpu),
            "POLYRDM_THREADS": threads,
            "POLYRDM_MEMORY": str(int(settings.memory)),
            **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), threads),
        }
        # A worker stops when its standard input closes, so none outlives this process.
        command = [sys.executable, "-P", "-m", "worker", queue, self._node, str(number)]
        return subprocess.Popen(command, stdin=subprocess.PIPE, env=environment)
