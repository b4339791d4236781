"""Accepted work finishes, once, whatever is killed or restarted, and no process is left behind."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import pytest

from models_store.settings import Settings
from models_store.store import Store
from models_store.tables import Job
from tests.service.faults import HeldDataset, calculation, gone
from tests.service.harness import Service, checked, command, refusal, succeeded
from tests.service.samples import ladder
from tests.service.servers import until
from worker.broker import Broker

pytestmark = pytest.mark.slow

NEVER_EXPIRES = 3600
SHORT_LEASE = 6


@pytest.fixture
def midway(idle_api, tmp_path):
    """Starts a service in the middle of a dataset, with one worker for each held row."""
    with ExitStack() as stack:

        def start(held=(3,), **settings):
            api = idle_api(**{"lease_seconds": NEVER_EXPIRES, "processes": len(held)} | settings)
            job = stack.enter_context(closing(HeldDataset(api, held)))
            job.reach(stack.enter_context(Service(tmp_path, ["--queues", "reference"], **api.settings)))
            return job.service, job

        yield start


@pytest.fixture
def real_servers(servers):
    return servers or pytest.skip("the embedded stack has no servers")


def health(service):
    return refusal(service.http.get("/health"), 503)


def test_a_worker_is_killed(midway):
    service, job = midway()
    (worker,) = service.command.workers("reference")
    orphan = calculation(worker)
    worker.kill()
    until(lambda: gone(orphan))
    job.check()
    assert job.errors() == ["its worker died", None]


def test_a_calculation_is_killed(midway):
    service, job = midway()
    calculation(*service.command.workers("reference")).kill()
    job.check()
    assert "SIGKILL" in job.errors()[0]


@pytest.mark.parametrize(
    ("kill", "sent", "error"),
    [
        (os.kill, signal.SIGKILL, "its worker was stopped"),
        (os.killpg, signal.SIGKILL, "its worker died"),
        (os.killpg, signal.SIGTERM, "its worker was stopped"),
    ],
    ids=["the API is killed", "everything is killed", "everything is told to stop"],
)
def test_the_service_restarts(midway, kill, sent, error):
    service, job = midway()
    kill(service.command.process.pid, sent)
    until(lambda: not service.command.processes())
    service.command.stop()
    service.start()
    job.check()
    assert job.errors() == [error, None]


def test_redis_restarts_empty(real_servers, midway):
    service, job = midway()
    real_servers.redis.stop()
    try:
        assert "broker" in health(service)
        accepted = service.submit("/v1/references", **ladder(2))
        job.release()
        until(job.errors)
    finally:
        real_servers.redis.start()
    succeeded(service.wait(accepted))
    checked(service.http.delete(f"/v1/jobs/{accepted}"))
    job.check()

    # This time the worker is idle, and waits on a connection that is lost.
    real_servers.redis.stop()
    real_servers.redis.start()
    service.run("/v1/references", **ladder(3))


def test_postgres_restarts(real_servers, midway):
    service, job = midway()
    real_servers.postgres.stop()
    try:
        assert "database" in health(service)
        refusal(service.http.post("/v1/references", json=ladder(2)), 503)
        job.release()
    finally:
        real_servers.postgres.start()
    job.check()
    assert job.errors() == [None]


def test_every_message_is_delivered_again(midway):
    _, job = midway(held=(3, 4))
    broker = Broker(job.store.settings)
    for row in job.rows() * 2:
        assert broker.send(row["id"], "reference")
    job.release(3)
    until(lambda: job.rows()[-1]["status"] == "succeeded")
    job.release(4)
    job.check()
    assert all(len(row["attempts"]) == 1 for row in job.rows())


def test_a_worker_comes_back_after_its_lease_ran_out(midway):
    service, job = midway(held=(3, 4), lease_seconds=SHORT_LEASE)
    worker = service.command.worker_of(job.rows()[3])
    with job.store.write():  # So that it is not paused in mid-commit, which SQLite could not get round.
        worker.suspend()
    try:
        job.release(3)
        job.release(4)
        succeeded(service.wait(job.id))
    finally:
        worker.resume()
    until(lambda: "lease lost" in service.log.read_text())
    job.check()
    assert "lease ran out" in job.errors()[0]


@pytest.fixture
def small_disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", folder]).returncode:
        pytest.skip("mounting a small disk needs root")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_the_disk_fills(small_disk, midway):
    service, job = midway(data_dir=small_disk / "data")
    with suppress(OSError), (small_disk / "filler").open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(2**20))
    assert "storage" in health(service)
    assert "free" in refusal(service.upload("more", bytes(10**6)))
    job.release()
    until(lambda: "attempt failed" in service.log.read_text() or job.errors())
    (small_disk / "filler").unlink()
    if service.wait(job.id)["status"] == "failed":
        checked(service.http.post(f"/v1/jobs/{job.id}/retry"))
    job.check()
    assert job.errors()[0] is not None


def test_a_finished_row_is_damaged(midway):
    _, job = midway()
    victim = job.finished_before[0]["id"]
    with job.store.read() as session:
        path = job.store.files.path(session.get(Job, victim).file.name)
    path.write_bytes(path.read_bytes()[:-100] + bytes(range(100)))
    job.release()
    job.check(recomputed=[victim])


def test_cancel_kills_the_calculation_and_retry_goes_on(midway):
    service, job = midway()
    running = calculation(*service.command.workers("reference"))
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(service.wait, job.id)
        checked(service.http.post(f"/v1/jobs/{job.id}/cancel"))
        assert waiting.result()["status"] == "cancelled"
    until(lambda: gone(running))
    checked(service.http.post(f"/v1/jobs/{job.id}/retry"))
    job.check()
    assert job.errors() == ["cancelled", None]


def test_a_backup_taken_in_mid_job_can_be_restored(midway, new_settings, tmp_path):
    _, job = midway()
    restored = new_settings() | {"data_dir": tmp_path / "restored"}
    assert command(job.service.settings, "backup", tmp_path / "backup").returncode == 0
    assert command(restored, "restore", tmp_path / "backup").returncode == 0
    job.service.command.stop()
    job.service.settings |= restored
    job.store = Store(Settings(**restored))
    job.service.start()
    job.check()


def test_a_job_that_keeps_killing_its_worker_is_stopped(tmp_path, new_settings):
    with Service(tmp_path, ["--queues", "reference"], max_attempts=2, **new_settings()) as service:
        job_id = service.submit("/v1/references", family="polyethylene", monomers=10)
        for attempt in (1, 2):
            until(
                lambda n=attempt: service.http.get(f"/v1/jobs/{job_id}/log").text.count("162 electrons") == n
            )
            service.command.workers("reference")[0].kill()
        job = service.wait(job_id)
        assert job["status"] == "failed" and "after 2 attempts" in job["error"]["detail"]
        assert [attempt["error"] for attempt in job["attempts"]] == ["its worker died"] * 2
        assert service.http.get(f"/v1/jobs/{job_id}/log").text.count("162 electrons") == 2
