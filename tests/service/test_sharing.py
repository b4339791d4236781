"""Many users at once: none stalls another, and nothing grows without a bound."""

import asyncio
import hashlib
import json
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from fastapi.testclient import TestClient
from sqlalchemy import Text, cast, func, select

from app.api.application import create_app
from app.api.errands import Errands, Lane
from app.api.service import Service as Parts
from models_store.errors import Problem
from models_store.jobs import leases
from models_store.settings import Settings
from models_store.store import Store
from models_store.tables import Job, Worker
from polyrdm import energies
from polyrdm.client import Client
from tests.service.harness import Service, checked, refusal
from tests.service.samples import ladder
from tests.service.servers import until


def helpers(service):
    return [child for child in service.command.process.children() if "anyio.to_process" in child.cmdline()]


def drafts(service):
    return list((service.data / "scratch").glob("*.molden"))


@contextmanager
def paused_in_a_conversion(service):
    """Until the end of the block, the process that is writing a Molden file makes no headway."""

    def writer():
        return next(
            (each for each in helpers(service) if any(".molden" in f.path for f in each.open_files())), None
        )

    (process := until(writer)).send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def test_a_stuck_conversion_stalls_nothing_short_and_equal_requests_share_it(service):
    large, small = (service.run("/v1/predictions", model="polyethylene", monomers=n) for n in (25, 9))
    with ThreadPoolExecutor(60) as pool:
        # More than the threads that the API has.
        moldens = [
            pool.submit(service.http.get, f"/v1/jobs/{large['id']}/rdm1?format=molden") for _ in range(50)
        ]
        with paused_in_a_conversion(service):
            assert service.get("/health")["status"] == "ok"
            assert (
                service.matrix(service.run("/v1/predictions", model="polyethylene", monomers=9)).shape
                == (328,) * 2
            )
            for format in ("npz", "molden", "xyz"):
                service.download(f"/v1/jobs/{small['id']}/rdm1", format=format)
            assert service.get(f"/v1/jobs/{large['id']}/heat_map")["blocks"] == 50
            checked(service.http.post("/v1/structures?format=xyz", content="2\n\nH 0 0 0\nH 0 0 0.74\n"))
            assert len(drafts(service)) == 1 and not any(each.done() for each in moldens)
        assert len({hashlib.sha256(checked(each.result()).content).digest() for each in moldens}) == 1
    assert len(list((service.data / "downloads" / large["id"]).iterdir())) == 1


def test_a_short_job_does_not_wait_for_a_long_one(service, model):
    long = service.submit("/v1/predictions", model="polyethylene", monomers=20_000)
    job = until(lambda: (job := service.get(f"/v1/jobs/{long}"))["status"] == "running" and job)
    (calculation,) = until(service.command.worker_of(job).children)
    calculation.suspend()
    assert service.run("/v1/predictions", model="polyethylene", monomers=300)["queue"] == "medium"
    assert checked(service.http.post(f"/v1/jobs/{long}/cancel")).json()["status"] == "cancelled"


def test_a_lane_serves_the_shortest_first_and_forgets_those_who_leave():
    async def main():
        lane, order = Lane(1), []

        async def errand(seconds):
            async with lane.turn(seconds):
                order.append(seconds)

        async with lane.turn(0):
            tasks = [asyncio.create_task(errand(seconds)) for seconds in (30, 10, 5, 20)]
            await asyncio.sleep(0)
            tasks[2].cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await errand(1)
        return order

    assert asyncio.run(main()) == [10, 20, 30, 1]


def test_a_reader_is_held_to_its_memory_and_its_time():
    async def main():
        errands = Errands(Settings(threads=1))
        with pytest.raises(MemoryError):
            await errands.apart(0, bytearray, 10**9, most_bytes=10**8)
        assert await errands.apart(0, eval, "len(bytearray(3 * 10**8))") == 3 * 10**8
        with pytest.raises(TimeoutError):
            await errands.apart(0, signal.pause, most_seconds=0.2)
        assert await errands.apart(0, abs, -1) == 1

    asyncio.run(main())


def test_a_large_request_and_result_are_whole_but_in_no_list_or_row(service):
    rows = np.random.default_rng(0).normal(1.28, 0.01, (600, 99)).tolist()
    request = {"model": "polyethylene", "monomers": 50, "conformations": rows}
    before, job = service.stored_files(), service.run("/v1/energies", **request)
    expected = energies(request.pop("model"), **request)
    assert np.allclose(job["result"]["local_gradient"], expected["local_gradient"], atol=1e-9)
    path = f"/v1/jobs/{job['id']}"
    assert service.get(path) == checked(service.http.post(f"{path}/cancel")).json() == job
    assert service.get(f"{path}/request")["conformations"] == rows

    (listed,) = service.get("/v1/jobs", limit=1)["items"]
    assert listed["abridged"] and len(json.dumps(listed)) < 4000 and "local_gradient" not in listed["result"]
    assert next(Client(service.url).jobs()).wait() == job["result"]
    store = Store(Settings(**service.settings))
    with store.read() as session:
        sizes = select(*(func.length(cast(column, Text)) for column in (Job.spec, Job.result)))
        assert max(session.execute(sizes.filter_by(id=job["id"])).one()) < 2000
    store.database.close()
    checked(service.http.delete(path))
    assert service.stored_files() <= before


def test_a_page_of_jobs_is_small_whatever_their_errors(idle_api):
    api, worker = idle_api(), Worker(id="a", node="a", queue="reference", memory_bytes=10**10)
    job_id = checked(api.post("/v1/references", json=ladder(2))).json()["id"]
    for _ in range(30):
        api.post(f"/v1/jobs/{job_id}/retry")
        with api.store.write() as change:
            claimed = leases.claim(change, job_id, worker)
        with api.store.write() as change:
            leases.finish(change, claimed, Problem.of(422, "\N{ROCKET}\n" * 3000, "field"))
    assert len(api.get("/v1/jobs").content) < 200_000 / 50
    assert len(api.get(f"/v1/jobs/{job_id}").json()["attempts"]) == 30


def test_converted_downloads_have_a_cap_and_need_room(tmp_path, new_settings):
    def held():
        return sum(path.stat().st_size for path in (service.data / "downloads").glob("*/*"))

    with Service(tmp_path, ["--queues", "fast"], max_downloads="3MB", **new_settings()) as service:
        jobs = [
            service.run("/v1/predictions", model="polyethylene", monomers=n) for n in (10, 11, 12, 13, 30)
        ]
        sizes = [len(service.download(f"/v1/jobs/{job['id']}/rdm1", format="npz").read()) for job in jobs]
        assert sizes[-1] > 3e6 and sum(sizes[:-1]) > 3e6
        until(lambda: held() <= 3e6)
        assert len(service.download(f"/v1/jobs/{jobs[0]['id']}/rdm1", format="npz").read()) == sizes[0]


def test_a_conversion_is_refused_before_it_fills_the_disk(service, monkeypatch):
    job = service.run("/v1/predictions", model="polyethylene", monomers=100)
    store = Store(Settings(**service.settings))
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=10**8))
    api = TestClient(create_app(Parts(store)), service.url)
    assert "would take about 103.9 MB" in refusal(api.get(f"/v1/jobs/{job['id']}/rdm1?format=npy"), 507)
    store.database.close()


@pytest.mark.parametrize(
    ("monomers", "output", "message"),
    [
        (60, {"format": "molden"}, "limited to 2000 orbitals, not 2164"),
        (500, {"format": "npy"}, "above the limit of 2 GiB"),
        (12_000, {"format": "npz", "tensor": "overlap"}, "limited to 400000 orbitals"),
        (9, {"format": "cube", "region": "0,0,0,90,90,90"}, "10000000 points"),
        (9, {"format": "cube", "of": "spin"}, "give density, potential"),
        (9, {"format": "npy", "tensor": "rdm2"}, "1-RDM only"),
        (9, {"format": "mol2"}, "esp_charges"),
    ],
)
def test_an_output_that_its_format_cannot_hold_refuses_the_job(service, monomers, output, message):
    newest, chain = service.get("/v1/jobs", limit=1), {"monomers": monomers, "outputs": [output]}
    for path, more in (
        ("predictions", {"model": "polyethylene"}),
        ("relaxations", {"model": "polyethylene"}),
        ("references", {"family": "polyethylene"}),
    ):
        assert message in refusal(service.http.post(f"/v1/{path}", json=chain | more))
    assert service.get("/v1/jobs", limit=1)["items"][:1] == newest["items"][:1]


def test_a_retry_whose_dataset_was_deleted_is_refused_at_once(service):
    service.run("/v1/datasets", name="fleeting", count=2, seed=1, **ladder(3))
    more = service.submit("/v1/datasets/fleeting/extend", count=500, seed=2)
    checked(service.http.post(f"/v1/jobs/{more}/cancel"))
    checked(service.http.delete("/v1/datasets/fleeting"))
    assert "deleted" in refusal(service.http.post(f"/v1/jobs/{more}/retry"), 409)
