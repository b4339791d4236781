"""The disks, databases, shells and neighbours of a real cluster."""

import os
import shutil
import socket
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import update

from app.api import peers
from models_store.settings import Settings
from models_store.tables import Registry
from polyrdm.memory import usable_memory
from tests.service.harness import POLYRDM, Command, Service, checked, command, refusal, succeeded
from tests.service.samples import LADDER, ladder
from tests.service.servers import Postgres, free_port, until
from worker.broker import Broker

FAILING = {
    "flock": "int flock(int file, int how) { errno = ENOLCK; return -1; }",
    "mkfifo": "int mkfifo(const char *path, unsigned mode) { errno = EPERM; return -1; }",
    "pread": """
        long syscall(long, ...);
        #include <sys/syscall.h>
        long pread64(int file, void *to, unsigned long size, long start) {
            if (start > 4000) { errno = EIO; return -1; }
            return syscall(SYS_pread64, file, to, size, start);
        }""",
}


@pytest.fixture
def failing(tmp_path, monkeypatch):
    """Makes some of the system's calls fail in every process that is started afterwards."""

    def preload(*calls):
        source = "\n".join(["#include <errno.h>", *(FAILING[call] for call in calls)])
        library = tmp_path / "failing.so"
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=source, text=True, check=True
        )
        monkeypatch.setenv("LD_PRELOAD", str(library))

    return preload


def stopped(settings, *arguments, prefix=()):
    """What a command says that will not start."""
    ended = command(settings, *arguments, prefix=prefix)
    assert ended.returncode and "Traceback" not in ended.stderr, ended.stderr
    return ended.stderr


def do_everything(service):
    checked(service.http.post("/v1/families", json=LADDER))
    job = service.run("/v1/datasets", name="rows", count=4, seed=1, **ladder(4))
    assert [len(row["attempts"]) for row in service.get(f"/v1/jobs/{job['id']}/rows")["items"]] == [1] * 4
    service.run("/v1/models", name="rows", datasets=["rows"])
    succeeded(service.upload("again", service.download("/v1/datasets/rows/export").read()).json())
    job = service.run("/v1/predictions", model="polyethylene", monomers=9, properties=["dipole"])
    assert service.matrix(job).shape == (328, 328)
    service.download(f"/v1/jobs/{job['id']}/rdm1", format="trexio")
    assert "Å" in refusal(service.http.post("/v1/references", json=ladder(2, distances=[0.01])))


@pytest.mark.slow
def test_a_disk_with_no_locks_or_pipes_works_or_stops_the_start(tmp_path, new_settings, failing):
    settings = new_settings()
    failing("mkfifo", *["flock"] * ("database_url" in settings))
    with Service(tmp_path, **settings) as service:
        do_everything(service)
    failing("flock")
    assert "cannot be locked (No locks available)" in stopped(
        {"data_dir": tmp_path / "new"}, "serve", "--port", "0"
    )


def test_a_file_is_not_called_damaged_for_its_disk(tmp_path, failing):
    predict = [POLYRDM, "predict", "polyethylene", "-n", "9", "-o", tmp_path / "a.npz"]
    failing("flock")
    subprocess.run(predict, check=True, capture_output=True)
    failing("pread")
    assert stopped({}, *predict[1:]).strip() == "Error: [Errno 5] Input/output error"


@pytest.mark.slow
def test_four_rows_at_once_on_seven_connections_of_a_database_with_no_encoding(servers, tmp_path):
    if servers is None:
        pytest.skip("it is about PostgreSQL")
    with closing(Postgres("127.0.0.1", False, "-c max_connections=7")) as postgres:
        address = postgres.new_database()
        with psycopg.connect(address, autocommit=True) as connection:
            connection.execute("CREATE ROLE chemist LOGIN")  # Three of the seven are kept for superusers.
            connection.execute(
                "CREATE DATABASE bare OWNER chemist ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0"
            )
        url = f"postgresql://chemist@127.0.0.1:{postgres.port}/bare"
        settings = {
            "database_url": url,
            "broker_url": servers.redis.new_database(),
            "processes": 4,
            "threads": 1,
        }
        with Service(tmp_path, **settings) as service:
            do_everything(service)


@pytest.mark.slow
def test_a_worker_of_another_version_is_turned_away(idle_api, tmp_path):
    api, log = idle_api(), tmp_path / "worker.log"
    worker = Command(["worker", "--queues", "fast"], api.settings, log)
    try:
        until(lambda: "worker ready" in log.read_text())
        with api.store.write() as change:
            change.session.execute(update(Registry).values(version="9.0+0"))
        assert worker.process.wait(60) == 2 and "the service was started with 9.0+0" in log.read_text()
    finally:
        worker.stop()
    assert "the service was started with 9.0+0" in stopped(api.settings, "worker")


def test_sqlite_is_not_opened_from_another_host(idle_api):
    api = idle_api(database_url=None, broker_url="filesystem://")
    if subprocess.run(["unshare", "--uts", "true"]).returncode:
        pytest.skip("another host's name needs root")
    elsewhere = ["unshare", "--uts", "sh", "-c", 'hostname node17 && exec "$@"', "-"]
    for arguments in (["worker"], ["serve", "--port", "0"]):
        said = stopped({"data_dir": api.settings["data_dir"]}, *arguments, prefix=elsewhere)
        assert f"SQLite file in use on {socket.gethostname()}" in said


@pytest.mark.slow
def test_health_is_down_while_workers_crash_in_a_loop(tmp_path, new_settings):
    with Service(tmp_path, **new_settings()) as service:
        for crashes in (1, 2, 3):
            service.command.workers("heavy")[0].kill()
            until(lambda n=crashes: service.log.read_text().count('-heavy-0"') > n)
        assert refusal(service.http.get("/health"), 503) == "down: heavy workers"
        until(lambda: service.http.get("/health").is_success)


def test_another_applications_celery_variables_are_ignored(tmp_path, new_settings, monkeypatch):
    for name in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"):
        monkeypatch.setenv(f"CELERY_{name}", f"redis://127.0.0.1:{free_port()}")
    monkeypatch.setenv("CELERY_CONFIG_MODULE", "another.application")
    with Service(tmp_path, ["--queues", "fast"], **new_settings()) as service:
        service.run("/v1/predictions", model="polyethylene", monomers=9)


def test_rediss_checks_the_certificate(tmp_path, servers):
    if servers is None:
        pytest.skip("it is about Redis")
    key, certificate, port = tmp_path / "key", tmp_path / "certificate", free_port()
    making = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    )
    subprocess.run([*making.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    options = f"--bind 127.0.0.1 --port 0 --tls-port {port} --tls-auth-clients no"
    options += f" --tls-key-file {key} --tls-cert-file {certificate}"

    def reaches(host, query=""):
        return Broker(Settings(broker_url=f"rediss://{host}:{port}/0{query}")).is_reachable()

    with subprocess.Popen(
        ["redis-server", *options.split()], stdout=subprocess.DEVNULL, cwd=tmp_path
    ) as redis:
        try:
            until(lambda: reaches("localhost", f"?ssl_ca_certs={certificate}"))
            assert not reaches("localhost")
            assert not reaches("127.0.0.1", f"?ssl_ca_certs={certificate}")
            assert reaches("localhost", "?ssl_cert_reqs=none")
        finally:
            redis.kill()


def test_another_user_of_the_machine_can_neither_read_nor_delete(service, dataset):
    assert not any(path.stat().st_mode & 0o077 for path in (service.data, *service.data.rglob("*")))
    if os.geteuid() != 0 or not shutil.which("curl"):
        pytest.skip("another user needs root and curl")

    def status(method, path):
        curl = [
            "curl",
            "-s",
            "--noproxy",
            "*",
            "-o",
            os.devnull,
            "-w",
            "%{http_code}",
            "-X",
            method,
            service.url + path,
        ]
        return int(subprocess.run(curl, user="nobody", capture_output=True, cwd="/").stdout)

    assert [status(method, f"/v1/datasets/{dataset}") for method in ("GET", "DELETE")] == [403, 403]
    assert status("GET", "/health") == 200 and service.get(f"/v1/datasets/{dataset}")["rows"] == 12


def test_an_open_folder_of_the_first_release_is_closed_but_a_groups_and_a_home_are_not(idle_api, tmp_path):
    modes = {}
    for name, mode in (("own", 0o755), ("group", 0o2775), ("home", 0o755)):
        (files := tmp_path / name / "files").mkdir(parents=True)
        for folder in (files, files.parent):
            folder.chmod(mode)
        (tmp_path / "home" / "thesis.tex").touch() if name == "home" else None
        idle_api(data_dir=files.parent)
        modes[name] = [folder.stat().st_mode & 0o7777 for folder in (files.parent, files)]
    assert modes == {"own": [0o700] * 2, "group": [0o2770] * 2, "home": [0o755, 0o700]}


@pytest.mark.parametrize("asking", [True, False])
def test_a_connections_owner_is_known_until_it_closes(asking, monkeypatch):
    monkeypatch.setattr(peers, "_listed" if asking else "_asked", lambda *_: None)
    user = 4321 if os.geteuid() == 0 else os.geteuid()
    with ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        client = stack.enter_context(socket.socket())
        os.fchown(client.fileno(), user, -1)
        client.connect(listener.getsockname())
        ends = client.getsockname(), listener.getsockname()
        assert peers.owner(*ends) == user
        client.close()
        assert peers.owner(*ends) is None


@pytest.mark.parametrize(
    ("listing", "limits"),
    [
        ("0::/slurm/job/step", {"slurm/job/memory.max": "2000", "slurm/job/step/memory.max": "max"}),
        ("4:cpu,memory:/job\n0::/", {"memory/job/memory.limit_in_bytes": "2000"}),
        ("4:memory:/docker/abc", {"memory/memory.limit_in_bytes": "2000"}),
    ],
)
def test_memory_is_that_of_the_cgroup(tmp_path, listing, limits):
    files = {"proc/self/cgroup": listing} | {f"sys/fs/cgroup/{name}": text for name, text in limits.items()}
    for name, text in files.items():
        (path := Path(tmp_path, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
    assert usable_memory(tmp_path) == 2000
