"""The low-priority process in which long jobs run. It is reused, and killed to stop a job."""

import faulthandler
import math
import os
import signal
import socket
import subprocess
import sys
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue
from threading import Thread

from threadpoolctl import ThreadpoolController

from models_store.jobs.leases import Ending, Fault
from models_store.logs import log_as_json
from models_store.settings import Settings
from models_store.store import Store
from models_store.tables import Job
from polyrdm.types import Progress
from worker.threads import using_free_cores


class Calculator:
    """The worker's end."""

    def __init__(self, scratch: Path, nice: int) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                ["nice", "-n", str(nice), sys.executable, "-P", "-m", "worker.calculator", scratch],
                stdin=theirs.fileno(),
                # Idle threads sleep, because another calculation may want their core.
                env={
                    "PYSCF_TMPDIR": str(scratch),
                    "TMPDIR": str(scratch),
                    "OMP_WAIT_POLICY": "passive",
                    **os.environ,
                },
            )
        self._connection = Connection(ours.detach())

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def run(self, job: Job, threads: int, progress: Progress) -> Ending:
        try:
            self._connection.send((job, threads))
            while isinstance(message := self._connection.recv(), tuple):
                progress(*message)
        except EOFError, OSError:
            return Fault(f"its calculation {_death(self._process.wait())}")
        ending: Ending = message
        return ending

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()


def _death(code: int) -> str:
    if code == -signal.SIGKILL:
        return "was killed by SIGKILL, as happens when memory runs out"
    return f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"


def _listen(connection: Connection, orders: SimpleQueue[tuple[Job, int]]) -> None:
    """The connection closes however the worker ends, and this process then ends too."""
    try:
        while True:
            orders.put(connection.recv())
    finally:
        os._exit(0)


def main(scratch: Path) -> None:
    # A signal to the whole group is the worker's to act on: it must hand the job back first.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    faulthandler.enable()
    store = Store(Settings(), patience=math.inf)
    log_as_json(store.settings)
    connection, orders = Connection(sys.stdin.fileno()), SimpleQueue[tuple[Job, int]]()
    Thread(target=_listen, args=(connection, orders), daemon=True).start()

    from worker.attempt import Attempt  # The worker's end has no use for the science, which takes a second.

    pools = ThreadpoolController()
    while True:
        job, threads = orders.get()
        with using_free_cores(pools, threads):
            connection.send(Attempt(store, job, scratch, lambda *counts: connection.send(counts)).run())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
