"""The real service, started by its command and driven over HTTP. The benchmarks use it too."""

import io
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import httpx
import numpy as np
import psutil

from tests.service.servers import Servers, free_port, until

POLYRDM = Path(sys.executable).with_name("polyrdm")


def environment_of(settings):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("POLYRDM_")}
    return inherited | {f"POLYRDM_{name.upper()}": str(value) for name, value in settings.items()}


def command(settings, *arguments, prefix=()):
    """A `polyrdm` command, run to its end."""
    line = [*prefix, POLYRDM, *arguments]
    return subprocess.run(line, env=environment_of(settings), capture_output=True, text=True, timeout=300)


class Command:
    """A running `polyrdm` command, in a process group of its own, whose output goes to `log`."""

    def __init__(self, arguments, settings, log, prefix=()):
        with log.open("a") as output:
            self.process = psutil.Popen(
                [*prefix, POLYRDM, *map(str, arguments)],
                env=environment_of(settings),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=0,
            )

    def processes(self):
        """All that it has started, even those whose parent has died."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, ProcessLookupError):
                if os.getpgid(process.pid) == self.process.pid and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def workers(self, queue):
        return [child for child in self.process.children() if child.cmdline()[3:5] == ["worker", queue]]

    def worker_of(self, job):
        number = job["worker"].rsplit("-", 1)[1]
        return next(worker for worker in self.workers(job["queue"]) if worker.cmdline()[-1] == number)

    def stop(self):
        try:
            with suppress(psutil.NoSuchProcess):
                self.process.terminate()
            self.process.wait(60)
            until(lambda: not self.processes(), 60)
        finally:
            for process in self.processes():
                process.kill()


class Service:
    def __init__(self, folder, arguments=(), **settings):
        self.data = Path(settings.get("data_dir", folder / "data"))
        self.settings = {"data_dir": self.data} | settings
        self.log, self.port, self.arguments = folder / "service.log", free_port(), arguments
        self.url = f"http://127.0.0.1:{self.port}"
        key = str(settings.get("api_keys", "")).split(",")[0]
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=3700, trust_env=False)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.http.close()
        self.command.stop()

    def start(self):
        self.command = Command(["serve", "--port", self.port, *self.arguments], self.settings, self.log)
        try:
            until(self._is_up)
        except BaseException:
            self.command.stop()
            raise

    def _is_up(self):
        assert self.command.process.poll() is None, self.log.read_text()
        with suppress(httpx.TransportError):
            return self.http.get("/health").is_success or "--queues" in self.arguments

    def get(self, path, **parameters):
        return checked(self.http.get(path, params=parameters)).json()

    def submit(self, path, **body):
        """The id of the job."""
        return checked(self.http.post(path, json=body)).json()["id"]

    def wait(self, job_id, seconds=180):
        job = self.get(f"/v1/jobs/{job_id}", wait=seconds)
        assert job["status"] not in ("queued", "running"), job
        return job

    def run(self, path, **body):
        """The job, which must succeed."""
        return succeeded(checked(self.http.post(path, params={"wait": 3600}, json=body)).json())

    def stored_files(self):
        """Once no job is left that could add one."""
        until(
            lambda: not any(self.get("/v1/jobs", status=status)["items"] for status in ("queued", "running"))
        )
        return set((self.data / "files").iterdir())

    def upload(self, name, content, **parameters):
        return self.http.post(
            "/v1/datasets/import", params={"name": name, "wait": 850, **parameters}, content=content
        )

    def download(self, path, **parameters):
        return io.BytesIO(checked(self.http.get(path, params=parameters)).content)

    def exported(self, dataset):
        return h5py.File(self.download(f"/v1/datasets/{dataset}/export"))

    def matrix(self, job, tensor="rdm1", **parameters):
        return np.load(self.download(f"/v1/jobs/{job['id']}/{tensor}", format="npy", **parameters))


def on_each_stack():
    """The name of each stack, and a new service on it with the default settings."""
    with TemporaryDirectory() as folder, Service(Path(folder)) as service:
        yield "embedded", service
    with (
        TemporaryDirectory() as folder,
        Servers() as servers,
        Service(Path(folder), **servers.settings()) as service,
    ):
        yield "PostgreSQL and Redis", service


def checked(response):
    assert response.is_success, f"{response.status_code} {response.text}"
    return response


def succeeded(job):
    assert job["status"] == "succeeded", str(job)
    return job


def refusal(response, status=422):
    """The detail of a problem, which must have this status."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    return response.json()["detail"]
