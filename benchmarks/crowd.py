"""The service under 32 clients, some of them at its limits. It prints a table of docs/deployment.md.

    python -m benchmarks.crowd [--seconds 60]

It needs PostgreSQL's and Redis's programs. The crowd runs in another process than the client that is timed.
"""

import argparse
import json
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from random import Random

import httpx
import numpy as np
import psutil

from benchmarks.flexible.alkanes import coil
from benchmarks.report import header, row
from benchmarks.speed.service import matrix
from benchmarks.speed.timing import duration, fresh, seconds
from polyrdm.xyz import write_xyz
from tests.service.harness import checked, on_each_stack, succeeded

THINKING_SECONDS = 1
"""The mean pause of each client between two requests."""
ROLES = {"molden": 4, "small": 8, "cube": 1, "sparse": 2, "draw": 8, "upload": 3, "energies": 2, "browse": 3}
"""With the one that is timed, they are 32."""


class Crowd:
    """Each role returns its answer. No two ask for the same file, so nothing is served from the cache."""

    def __init__(self, url):
        self.http = httpx.Client(base_url=url, timeout=3600, trust_env=False)
        self.pe200, self.trajectory = self.predicted(200), write_xyz(coil(400, 0)) * 100
        rows = np.random.default_rng(0).normal(1.28, 0.01, (10_000, 199)).round(4).tolist()
        self.batch = json.dumps({"model": "polyethylene", "monomers": 100, "conformations": rows})

    def predicted(self, monomers):
        request = {"model": "polyethylene", "monomers": monomers}
        return succeeded(checked(self.http.post("/v1/predictions?wait=3600", json=request)).json())["id"]

    def fetched(self, method, path, **options):
        """The size of the answer."""
        with self.http.stream(method, path, **options) as response:
            return sum(map(len, response.raise_for_status().iter_raw()))

    def molden(self, random):
        return self.fetched("GET", f"/v1/jobs/{self.predicted(55)}/rdm1?format=molden")

    def small(self, random):
        format = random.choice(["npz", "molden", "xyz"])
        return self.fetched("GET", f"/v1/jobs/{self.predicted(9)}/rdm1?format={format}")

    def cube(self, random):
        return self.fetched("GET", f"/v1/jobs/{self.predicted(55)}/rdm1?format=cube")

    def sparse(self, random):
        return self.fetched("GET", f"/v1/jobs/{self.predicted(1000)}/rdm1?format=npz")

    def draw(self, random):
        return self.fetched("GET", f"/v1/jobs/{self.pe200}/heat_map?count=220&first={random.randrange(170)}")

    def upload(self, random):
        return self.fetched("POST", "/v1/structures?format=xyz", content=self.trajectory)

    def energies(self, random):
        headers = {"Content-Type": "application/json"}
        return self.fetched("POST", "/v1/energies?wait=3600", content=self.batch, headers=headers)

    def browse(self, random):
        return self.fetched("GET", "/v1/jobs")


def crowd(url, start, span):
    """How many requests were answered, the errors, and the largest page of jobs."""
    clients, errors, answers = Crowd(url), [], []

    def client(role, seed):
        random = Random(seed)
        time.sleep(max(start - time.time(), 0))
        while time.time() < start + span:
            try:
                answers.append((role, getattr(clients, role)(random)))
            except (httpx.HTTPError, AssertionError) as error:
                errors.append(f"{role}: {error}")
            time.sleep(random.expovariate(1 / THINKING_SECONDS))

    roles = [role for role, many in ROLES.items() for _ in range(many)]
    with ThreadPoolExecutor(len(roles)) as pool:
        list(pool.map(client, roles, count()))
    answers.append(("browse", clients.fetched("GET", "/v1/jobs?kind=energy")))
    return len(answers), errors, max(size for role, size in answers if role == "browse")


def latencies(service, span):
    """The 95th percentiles of /health, and of PE-9 to the matrix in hand."""
    times, stop = [], time.time() + span
    while time.time() < stop:
        times.append([seconds(service.get, "/health"), seconds(matrix, service, *fresh(9, 1))])
        time.sleep(0.1)
    return np.percentile(times, 95, axis=0)


def memory(api):
    """Bytes: the API's own, and with the processes that work for it. Shared pages count once."""
    sizes = []
    for process in (api, *api.children()):
        with suppress(psutil.Error):
            if process is api or "anyio.to_process" in process.cmdline():
                sizes.append(process.memory_full_info().pss)
    return sum(sizes)


def measure(service, span):
    latencies(service, 1)
    idle, api, peak, start = latencies(service, span / 4), service.command.process, 0, time.time() + 12
    with ProcessPoolExecutor(1) as other, ThreadPoolExecutor(1) as timer:
        ended = other.submit(crowd, service.url, start, span)
        time.sleep(start - time.time())
        timed = timer.submit(latencies, service, span)
        while not ended.done():
            peak = max(peak, memory(api))
            time.sleep(0.25)
    answered, errors, page = ended.result()
    for name, alone, loaded in zip(("`/health`", "PE-9 to the matrix"), idle, timed.result(), strict=True):
        yield (
            f"{name}, 95th percentile",
            f"{duration(loaded)}, {loaded / alone:.1f}x the idle {duration(alone)}",
        )
    with open(f"/proc/{api.pid}/status") as status:  # noqa: PTH123
        own = next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))
    yield "The API's peak memory", f"{own / 1e9:.2f} GB; {peak / 1e9:.2f} GB with its helpers"
    yield "The largest page of jobs", f"{page / 1e3:.0f} kB"
    lost = [
        job
        for state in ("queued", "running", "failed")
        for job in service.get("/v1/jobs", status=state)["items"]
    ]
    yield "Errors, lost jobs", f"{len(errors)} and {len(lost)}, in {answered} requests{''.join(errors[:3])}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=60, help="for how long the crowd asks")
    span = parser.parse_args().seconds
    header("Stack", "Figure", "Result")
    for stack, service in on_each_stack():
        for figure in measure(service, span):
            row(stack, *figure)
