"""A dataset job that is held in mid-calculation while a test does it harm."""

import os
from contextlib import suppress

import h5py
import numpy as np
import psutil

from polyrdm.dataset import Dataset
from tests.service.harness import checked, succeeded
from tests.service.samples import ladder, ladder_chain
from tests.service.servers import until

ROWS, SEED = 8, 4


class HeldDataset:
    """The first attempt at each `held` row blocks in its calculation, on a log that is a named pipe.

    It is submitted through an API without workers, so no fault depends on timing.
    """

    def __init__(self, api, held=(3,)):
        self.store, self.held = api.store, held
        request = ladder(4, name="held", count=ROWS, seed=SEED)
        self.id = checked(api.post("/v1/datasets", json=request)).json()["id"]
        rows = api.get(f"/v1/jobs/{self.id}/rows").json()["items"]
        self._pipes = {number: self.store.files.log(rows[number]["id"], 0) for number in held}
        for pipe in self._pipes.values():
            os.mkfifo(pipe)

    def rows(self):
        return self.service.get(f"/v1/jobs/{self.id}/rows")["items"]

    def reach(self, service):
        """Wait until the held rows are running."""
        self.service = service
        until(lambda: all(self.rows()[number]["status"] == "running" for number in self.held))
        self.finished_before = [row for row in self.rows() if row["status"] == "succeeded"]
        assert 0 < len(self.finished_before) < ROWS - len(self.held)

    def release(self, number=3):
        with self._pipes[number].open() as pipe:
            pipe.read()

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
