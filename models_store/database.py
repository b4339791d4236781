"""All that differs between SQLite and PostgreSQL."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import URL, Double, Engine, create_engine, event, exc, literal_column, make_url, text
from sqlalchemy.orm import Session

from models_store.settings import Settings
from polyrdm.errors import InputError

UNAVAILABLE = (exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError)
"""What a database raises when it is down, restarting or out of space."""

_WRITE_LOCK = text("SELECT pg_advisory_xact_lock(hashtext('polyrdm'))")


class Database:
    """Writers take turns, so whatever a writer has read stays true until it commits. Readers never wait."""

    def __init__(self, settings: Settings) -> None:
        self.url = _url(settings)
        self._sqlite = self.url.get_backend_name() == "sqlite"
        self._journal = settings.sqlite_journal
        self._writer = self._engine()
        self._reader = self._engine(isolation_level="AUTOCOMMIT", pool_size=10, max_overflow=35)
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
            fcntl.flock(lock, fcntl.LOCK_EX)
            session.connection().exec_driver_sql("BEGIN IMMEDIATE")
            yield

    def _engine(self, **options: Any) -> Engine:
        if self._sqlite:
            arguments = {"timeout": 30}
            prelude = [f"PRAGMA journal_mode = {self._journal}", "PRAGMA foreign_keys = on"]
        else:
            # A host that is paused or cut off must neither hang, nor keep the others from writing.
            arguments = {"connect_timeout": 5, "tcp_user_timeout": 10_000, "keepalives_idle": 5}
            prelude = ["SET idle_in_transaction_session_timeout = '10s'"]
        engine = create_engine(
            self.url,
            connect_args=arguments,
            pool_pre_ping=not self._sqlite,
            pool_use_lifo=True,
            hide_parameters=True,
            json_serializer=_json_text,
            json_deserializer=from_json,
            **options,
        )

        @event.listens_for(engine, "connect")
        def prepare(connection: Any, record: object) -> None:
            for statement in prelude:
                connection.execute(statement)
            connection.commit()

        return engine


def _json_text(value: object) -> str:
    """Arrays become lists, and a number that is not finite becomes null."""
    return to_json(value, inf_nan_mode="null", fallback=lambda array: array.tolist()).decode()


def _url(settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(settings.data_dir / "registry.sqlite"))
    if settings.database_url.startswith("sqlite:///"):
        return make_url(settings.database_url)
    if settings.database_url.startswith("postgres") and "://" in settings.database_url:
        return make_url(settings.database_url).set(drivername="postgresql+psycopg")
    raise InputError("POLYRDM_DATABASE_URL", "give postgresql://user:password@host/name or sqlite:///path")
