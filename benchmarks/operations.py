"""The service under load and at its limits, on each stack. It prints the figures of docs/deployment.md.

    python -m benchmarks.operations [--only PART ...]

It needs PostgreSQL's and Redis's programs.
"""

import argparse
import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import psutil
from sqlalchemy import insert

from benchmarks.report import header, row
from benchmarks.speed.service import matrix
from benchmarks.speed.timing import duration, fresh, median, seconds
from models_store.settings import Settings
from models_store.store import Store
from models_store.tables import Job, new_id
from tests.service.faults import calculation, gone
from tests.service.harness import checked, on_each_stack
from tests.service.servers import until

CLIENTS, PREDICTIONS, STORED_JOBS = 32, 5000, 100_000
API_BYTES = 2 * 10**9


def soak(service):
    """Any error ends the run. Memory is that of all processes, after each fifth of it."""

    def predict(chain):
        assert np.isfinite(matrix(service, chain)).all()

    elapsed, memory = 0.0, []
    with ThreadPoolExecutor(CLIENTS) as pool:
        for _ in range(5):
            elapsed += seconds(list, pool.map(predict, fresh(9, PREDICTIONS // 5)))
            memory.append(sum(process.memory_info().rss for process in service.command.processes()) // 10**6)
    work = f"{CLIENTS} clients predict and download {PREDICTIONS} PE-9"
    yield work, f"no error, {PREDICTIONS / elapsed:.0f} a second; {', '.join(map(str, memory))} MB"


def lists(service):
    jobs = [
        {"id": new_id(), "kind": "prediction", "status": "succeeded", "label": "", "spec": {}}
        for _ in range(STORED_JOBS)
    ]
    store = Store(Settings(**service.settings))
    with store.write() as change:
        change.session.execute(insert(Job), jobs)
    store.database.close()
    queries = (
        {},
        {"cursor": jobs[100]["id"]},
        {"status": "failed"},
        {"kind": "dataset"},
        {"kind": "prediction"},
    )
    slowest = max(median(lambda query: service.get("/v1/jobs", **query), [query] * 6) for query in queries)
    yield f"A page of {STORED_JOBS:,} jobs: the slowest of five queries", duration(slowest)


def refusals(service):
    def refused(path, body):
        assert service.http.post(
            path, content=body, headers={"Content-Type": "application/json"}
        ).is_client_error

    chain = {"family": "polyethylene", "monomers": 50_000}
    requests = [
        ("/v1/references", chain),
        ("/v1/references", chain | {"level": {"method": "ccsd"}}),
        ("/v1/datasets", chain | {"name": "a", "count": 20_000}),
        ("/v1/datasets", chain | {"name": "a", "count": 10}),
        ("/v1/datasets", chain | {"name": "a", "conformations": [["x"] * 50_000] * 100}),
        ("/v1/references", {"family": "x" * 40 * 10**6}),
        ("/v1/predictions", {"model": "polyethylene", "monomers": 10**9}),
        ("/v1/predictions", {"model": "polyethylene", "monomers": 9, "conformations": [[1.3] * 17] * 10_001}),
        ("/v1/predictions", {"model": "polyethylene", "monomers": 9, "distances": ["x"] * 5_000_000}),
    ]
    api = service.command.process
    usual = api.rlimit(psutil.RLIMIT_DATA)
    api.rlimit(psutil.RLIMIT_DATA, (API_BYTES, usual[1]))
    slowest = max(seconds(refused, path, json.dumps(body)) for path, body in requests)
    api.rlimit(psutil.RLIMIT_DATA, usual)
    yield (
        f"The slowest of {len(requests)} refusals past a limit, with the API capped at 2 GB",
        duration(slowest),
    )


def stopping(service):
    def calculating():
        job_id = service.submit("/v1/references", family="polyethylene", monomers=12)
        until(lambda: "PySCF" in service.http.get(f"/v1/jobs/{job_id}/log").text)
        return job_id, calculation(service.command.worker_of(service.get(f"/v1/jobs/{job_id}")))

    def cancel(job_id, process):
        checked(service.http.post(f"/v1/jobs/{job_id}/cancel"))
        until(partial(gone, process))

    slowest = max(seconds(cancel, *calculating()) for _ in range(5))
    yield "Cancel, until the calculation is gone: the slowest of five", duration(slowest)
    calculating()
    yield "SIGTERM in mid-calculation, until every process is gone", duration(seconds(service.command.stop))
    yield "Start, until `/health` answers 200", duration(seconds(service.start))


PARTS = {part.__name__: part for part in (soak, lists, refusals, stopping)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parts = [PARTS[name] for name in parser.parse_args().only]
    header("Stack", "Work", "Result")
    for stack, service in on_each_stack():
        for part in parts:
            for figure in part(service):
                row(stack, *figure)
