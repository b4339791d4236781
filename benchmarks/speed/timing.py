"""Fresh geometries, and wall-clock times and peak memory of work on them."""

import secrets
import threading
import time
from contextlib import contextmanager, suppress

import numpy as np
import psutil

from benchmarks.report import row
from polyrdm.chain import Chain
from polyrdm.family import builtin_families


def fresh(monomers, count):
    """Polyethylene, sampled as the training data was."""
    chain = Chain.build(builtin_families()["polyethylene"], monomers)
    return [chain.at(distances) for distances in chain.sample(count, secrets.randbits(32))]


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def times(work, inputs):
    """The first input only warms up."""
    return np.array([seconds(work, item) for item in inputs])[1:]


def median(work, inputs):
    return float(np.median(times(work, inputs)))


def duration(value):
    return f"{value * 1e3:.3g} ms" if value < 1 else f"{value:.3g} s"


def ratio(value):
    return f"{value:,.0f}x" if value >= 20 else f"{value:.1f}x"


def quicker(work, against, theirs, ours):
    row(work, against, duration(theirs), duration(ours), ratio(theirs / ours))


def longer(work, against, theirs, ours, note=""):
    row(work, against, duration(theirs), duration(ours), f"{ratio(ours / theirs)} as long{note}")


@contextmanager
def peak_memory(service):
    """Yields a list whose one item ends as the most bytes that the service's processes held together."""
    peak, done, root = [0], threading.Event(), service.command.process

    def watch():
        while True:
            with suppress(psutil.Error):
                processes = [root, *root.children(recursive=True)]
                peak[0] = max(peak[0], sum(process.memory_info().rss for process in processes))
            if done.wait(0.05):
                return

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()
