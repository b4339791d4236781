"""A private PostgreSQL and Redis, which a test may restart."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from uuid import uuid4

import psycopg
import redis


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(condition, seconds=120):
    """The condition's first true value. The deadline is generous: it is no measure of speed."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {condition}"
        time.sleep(0.05)
    return value


class Postgres:
    def __init__(self, host, fsync, options=""):
        self.host, self.port, self._fsync = host, free_port(), fsync
        self._options = options
        self._folder = Path(tempfile.mkdtemp(prefix="polyrdm-postgres-"))
        self._user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "--username=polyrdm", "--auth=trust", "--encoding=UTF8", "--no-sync")
        with (self._folder / "data/pg_hba.conf").open("a") as rules:
            rules.write("host all all samenet trust\n")
        self.start()

    def start(self):
        options = f"-h {self.host} -p {self.port} -k {self._folder} -c fsync={self._fsync} {self._options}"
        self._run("pg_ctl", "start", "--wait", "--timeout=120", "--log=log", "-o", options)

    def stop(self):
        """As in a crash."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)

    def new_database(self):
        name, server = f"test_{uuid4().hex}", f"postgresql://polyrdm@{self.host}:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def _run(self, program, *arguments):
        debian = map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))
        path = shutil.which(program, path=os.pathsep.join([*debian, os.environ["PATH"]]))
        command = [path, "-D", self._folder / "data", *arguments]
        subprocess.run(command, check=True, user=self._user, cwd=self._folder, stdout=subprocess.DEVNULL)


class Redis:
    def __init__(self, host):
        self.host, self.port, self._databases = host, free_port(), 0
        self.start()

    def start(self):
        """Always empty."""
        options = {"bind": self.host, "port": self.port, "save": "", "databases": 256, "protected-mode": "no"}
        arguments = [word for name, value in options.items() for word in (f"--{name}", str(value))]
        self._process = subprocess.Popen(["redis-server", *arguments], stdout=subprocess.DEVNULL)
        until(self._answers)

    def stop(self):
        self._process.kill()
        self._process.wait()

    close = stop

    def new_database(self):
        self._databases += 1
        return f"redis://{self.host}:{self.port}/{self._databases}"

    def _answers(self):
        try:
            with redis.Redis(self.host, self.port) as client:
                return client.ping()
        except redis.ConnectionError:
            return False


class Servers:
    """Timings need `fsync`. Tests, in which only processes crash, are quicker without it."""

    def __init__(self, host="127.0.0.1", fsync=True):
        self.postgres, self.redis = Postgres(host, fsync), Redis(host)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.redis.close()
        self.postgres.close()

    def settings(self):
        """Those of a new, empty service."""
        return {"database_url": self.postgres.new_database(), "broker_url": self.redis.new_database()}
