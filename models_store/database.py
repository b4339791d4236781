"""All that differs between SQLite and PostgreSQL."""

import fcntl
import random
import re
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock
from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import (
    URL,
    Connection,
    Double,
    Engine,
    NullPool,
    create_engine,
    event,
    exc,
    literal_column,
    make_url,
    text,
)
from sqlalchemy.orm import Session

from models_store.errors import TurnedAway
from models_store.settings import Settings
from polyrdm.errors import InputError

UNAVAILABLE = (exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError)
"""What a database raises when it is down, restarting or out of space."""

_WRITE_LOCK = text("SELECT pg_advisory_xact_lock(hashtext('polyrdm'))")
_NO_CONNECTION_LEFT = re.compile("too many (clients|connections)|connection slots")
HOST_SECONDS = 30
"""How long a SQLite file stays with the host whose service last showed that it lives."""


class Database:
    """Writers take turns, so whatever a writer has read stays true until it commits. Readers never wait.

    PostgreSQL has few connections to give. Unless `pooled`, each is given back after its transaction, and a
    process that finds none left waits for up to `patience` seconds.
    """

    def __init__(self, settings: Settings, pooled: bool = False, patience: float = 10) -> None:
        self.url = _url(settings)
        self._sqlite = self.url.get_backend_name() == "sqlite"
        self._journal = settings.sqlite_journal
        self._patience, self._host_file = patience, Path(f"{self.url.database}.host")
        sizes = {"pool_size": 10, "max_overflow": 40} if self._sqlite else {"pool_size": 4, "max_overflow": 4}
        pool: dict[str, Any] = sizes | {"pool_use_lifo": True, "pool_pre_ping": not self._sqlite}
        pool = pool if pooled or self._sqlite else {"poolclass": NullPool}
        self._writer = self._engine(**pool)
        self._reader = self._engine(isolation_level="AUTOCOMMIT", **pool)
        self._one_thread = Lock()  # Waiting here, and not in the database, needs no connection.
        # Leases follow the database's clock, because the hosts' clocks may differ.
        self.now = literal_column(
            "((julianday('now') - 2440587.5) * 86400)"
            if self._sqlite
            else "date_part('epoch', clock_timestamp())",
            Double,
        )

    def read(self) -> Session:
        return Session(self._reader)

    @contextmanager
    def write(self) -> Iterator[Session]:
        with self._one_thread, Session(self._writer, expire_on_commit=False) as session, self._turn(session):
            try:
                yield session
            except BaseException:
                session.close()
                raise
            session.commit()

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Every read sees the same moment, and no writer waits."""
        with self._writer.connect() as connection:
            if self._sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
                connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            yield connection

    def rest(self) -> None:
        """Give back the pool's idle connections, for which a worker may be waiting."""
        if not self._sqlite:
            self.close()

    def check_host(self, taking_over: bool = False) -> None:
        """Two hosts would corrupt a SQLite file, since they share no memory and may share no locks."""
        with suppress(FileNotFoundError):
            if not self._sqlite or (host := self._host_file.read_text()) in ("", socket.gethostname()):
                return
            if not taking_over or time.time() - self._host_file.stat().st_mtime < HOST_SECONDS:
                raise TurnedAway(
                    "database",
                    f"it is a SQLite file in use on {host}, which no other host may open; run this there, "
                    "or give the service PostgreSQL and Redis",
                )

    def mark_host(self) -> None:
        if self._sqlite:
            self._host_file.write_text(socket.gethostname())

    def leave_host(self) -> None:
        if self._sqlite:
            self._host_file.unlink(missing_ok=True)

    def close(self) -> None:
        self._reader.dispose()
        self._writer.dispose()

    @contextmanager
    def _turn(self, session: Session) -> Iterator[None]:
        if not self._sqlite:
            session.execute(_WRITE_LOCK)
            yield
            return
        # This also avoids the race between writers that can corrupt a write-ahead log up to SQLite 3.51.2.
        with open(f"{self.url.database}.lock", "a") as lock:  # noqa: PTH123
            try:
                fcntl.flock(lock, fcntl.LOCK_EX)
            except OSError as error:
                cure = "SQLite needs a disk with locks. Use a local one, or PostgreSQL"
                raise OSError(
                    error.errno, f"{lock.name} cannot be locked ({error.strerror}): {cure}"
                ) from None
            session.connection().exec_driver_sql("BEGIN IMMEDIATE")
            yield

    def _engine(self, **options: Any) -> Engine:
        if self._sqlite:
            arguments: dict[str, object] = {"timeout": 30}
            prelude = [f"PRAGMA journal_mode = {self._journal}", "PRAGMA foreign_keys = on"]
        else:
            # A host that is paused or cut off must neither hang, nor keep the others from writing.
            arguments = {"connect_timeout": 5, "tcp_user_timeout": 10_000, "keepalives_idle": 5}
            arguments["client_encoding"] = "utf8"  # Or a SQL_ASCII database would answer in bytes.
            prelude = ["SET idle_in_transaction_session_timeout = '10s'"]
        engine = create_engine(
            self.url,
            connect_args=arguments,
            hide_parameters=True,
            json_serializer=lambda value: json_bytes(value).decode(),
            json_deserializer=from_json,
            **options,
        )

        @event.listens_for(engine, "do_connect")
        def connect(dialect: Any, record: object, arguments: Any, options: Any) -> Any:
            deadline = time.monotonic() + self._patience
            while True:
                try:
                    return dialect.connect(*arguments, **options)
                except dialect.loaded_dbapi.OperationalError as error:
                    if time.monotonic() > deadline or not _NO_CONNECTION_LEFT.search(str(error)):
                        raise
                time.sleep(random.uniform(0.01, 0.3))

        @event.listens_for(engine, "connect")
        def prepare(connection: Any, record: object) -> None:
            for statement in prelude:
                connection.execute(statement)
            connection.commit()

        return engine


def json_bytes(value: object) -> bytes:
    """Arrays become lists, and a number that is not finite becomes null."""
    return to_json(value, inf_nan_mode="null", fallback=lambda array: array.tolist())


def _url(settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(settings.data_dir / "registry.sqlite"))
    if settings.database_url.startswith("sqlite:///"):
        return make_url(settings.database_url)
    if settings.database_url.startswith("postgres") and "://" in settings.database_url:
        return make_url(settings.database_url).set(drivername="postgresql+psycopg")
    raise InputError("POLYRDM_DATABASE_URL", "give postgresql://user:password@host/name or sqlite:///path")
