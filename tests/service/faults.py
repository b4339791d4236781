"""A dataset job that is held in mid-calculation while a test does it harm."""

import os
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np
import psutil

from polyrdm.dataset import Dataset
from tests.service.harness import checked, succeeded
from tests.service.samples import ladder, ladder_chain
from tests.service.servers import until

ROWS, SEED = 8, 4


class FullPipe:
    """A named pipe on which a writer blocks until it is released."""

    def __init__(self, path):
        os.mkfifo(path)
        self._path, self._file = path, os.fdopen(os.open(path, os.O_RDWR | os.O_NONBLOCK), "r+b", buffering=0)
        while self._file.write(bytes(4096)):
            pass

    def has_writer(self):
        for pid in set(psutil.pids()) - {os.getpid()}:
            with suppress(OSError):
                if any(link.readlink() == self._path for link in Path(f"/proc/{pid}/fd").iterdir()):
                    return True
        return False

    def release(self):
        self._file.read()
        until(lambda: not self.has_writer())

    def close(self):
        self._file.close()


class HeldDataset:
    """The first attempt at each `held` row blocks in its calculation, because its log is a `FullPipe`.

    It is submitted through an API without workers, so no fault depends on timing.
    """

    def __init__(self, api, held=(3,)):
        self.store, self.held = api.store, held
        request = ladder(4, name="held", count=ROWS, seed=SEED)
        self.id = checked(api.post("/v1/datasets", json=request)).json()["id"]
        rows = api.get(f"/v1/jobs/{self.id}/rows").json()["items"]
        self._pipes = {number: FullPipe(self.store.files.log(rows[number]["id"], 0)) for number in held}

    def close(self):
        for pipe in self._pipes.values():
            pipe.close()

    def rows(self):
        return self.service.get(f"/v1/jobs/{self.id}/rows")["items"]

    def reach(self, service):
        """Wait until the held rows are in their calculations."""
        self.service = service
        until(lambda: all(pipe.has_writer() for pipe in self._pipes.values()))
        self.finished_before = [row for row in self.rows() if row["status"] == "succeeded"]
        assert 0 < len(self.finished_before) < ROWS - len(self.held)

    def release(self, number=3):
        self._pipes[number].release()

    def errors(self, number=3):
        return [attempt["error"] for attempt in self.rows()[number]["attempts"]]

    def check(self, recomputed=()):
        """The job succeeds, each row ends once, earlier rows stand, and only the right file is stored."""
        service = self.service
        assert succeeded(service.wait(self.id))["progress"] == {"done": ROWS, "total": ROWS}
        rows = {row["id"]: row for row in self.rows()}
        assert [self.errors(number).count(None) for number in range(ROWS)] == [1] * ROWS
        for earlier in self.finished_before:
            assert (rows[earlier["id"]]["attempts"] == earlier["attempts"]) != (earlier["id"] in recomputed)
        distances = h5py.File(service.download("/v1/datasets/held/export"))["distances"][:]
        assert np.array_equal(np.sort(distances, 0), np.sort(ladder_chain(4).sample(ROWS, SEED), 0))
        models = len(service.get("/v1/models")["items"])
        until(lambda: len(list(self.store.files.stored.iterdir())) == 1 + models)
        size = service.get("/v1/datasets/held")["file"]["size"]
        (path,) = (path for path in self.store.files.stored.iterdir() if path.stat().st_size == size)
        with Dataset(path) as dataset:
            dataset.verify(recompute_energy=True)


def calculation(worker):
    return until(worker.children)[0]


def gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True
