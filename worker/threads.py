"""How many threads a calculation uses from moment to moment."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
from threadpoolctl import ThreadpoolController

LOOK_SECONDS = 0.25
NEARLY_FREE = 0.25


@contextmanager
def using_free_cores(pools: ThreadpoolController, most: int) -> Iterator[None]:
    """OpenMP gets `most` threads, and BLAS as many of them as there are cores to be had.

    OpenBLAS's threads spin while they wait for each other, so on a busy machine two are many times slower
    than one. A signal's handler runs between two calls into BLAS, when it is safe to change their number,
    unless the job has started threads of its own.
    """
    blas, before, alone = pools.select(user_api="blas"), _clocks(), threading.active_count()

    def adjust(*_: object) -> None:
        nonlocal before
        now = _clocks()
        cores = (now[1] - before[1]) / (now[0] - before[0])
        if threading.active_count() == alone:
            blas.limit(limits=max(1, min(most, int(cores + NEARLY_FREE))))
        before = now
        signal.setitimer(signal.ITIMER_REAL, LOOK_SECONDS)

    with pools.limit(limits={"openmp": most, "blas": 1}):
        signal.signal(signal.SIGALRM, adjust)
        signal.siginterrupt(signal.SIGALRM, False)
        signal.setitimer(signal.ITIMER_REAL, LOOK_SECONDS if most > 1 else 0)
        try:
            yield
        finally:
            signal.signal(signal.SIGALRM, signal.SIG_IGN)


def _clocks() -> tuple[float, float]:
    """The time, and the seconds of all cores that were either idle or ours."""
    return time.monotonic(), psutil.cpu_times().idle + time.process_time()
