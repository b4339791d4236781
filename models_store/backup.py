"""A copy of the registry at one moment, with every file that it names, made while jobs run.

Its registry is a SQLite file on either stack, so a backup also moves a service from one stack to the other.
"""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection, delete, insert, select

from models_store.files import Files, StoredFile, has_checksum, remove, sync
from models_store.settings import Settings
from models_store.store import Store
from models_store.tables import Backup, Base, FileColumn, Job, Registry, Worker, new_id
from polyrdm.errors import InputError
from polyrdm.types import Progress, no_progress

REGISTRY = "backup.sqlite"
HOLD_SECONDS = 3 * 86400
"""How long deleted files are held for a backup that was killed."""
_ROWS_AT_ONCE = 500
_TABLES = [
    table for table in Base.metadata.sorted_tables if table not in (Worker.__table__, Backup.__table__)
]


@dataclass(frozen=True)
class Copied:
    """`damaged` names the files that were missing, or not as the registry describes them."""

    files: int
    size: int
    damaged: list[str]


def back_up(store: Store, folder: Path, progress: Progress = no_progress) -> Copied:
    """An earlier backup in the folder is brought up to date, and stays whole until this one is."""
    store.check_shared()
    _claim(store, target := Files(folder))
    try:
        with _holding_files(store), _local_registry(store.settings) as (copy, path):
            with copy.database.write() as session:
                copy.migrate(session)
            with store.database.snapshot() as source, copy.database.write() as session:
                _copy_tables(source, session.connection())
            named = _named_files(copy)
            copied = _copy_files(named, store.files, target, progress)
            sync(draft := shutil.copyfile(path, target.scratch / REGISTRY))
        _copy_logs(store.files, target)
        draft.replace(folder / REGISTRY)
        sync(folder)
    finally:
        remove(target.scratch)
    for stale in set(target.stored.iterdir()) - {target.path(file.name) for file in named}:
        stale.unlink()
    return copied


def restore(store: Store, folder: Path, progress: Progress = no_progress) -> Copied:
    """Into an empty database. The backup, which may be of an earlier release, is left as it is."""
    if not (folder / REGISTRY).is_file():
        raise InputError("folder", f"{folder} has no {REGISTRY}; give a folder that `polyrdm backup` wrote")
    if store.files.root.resolve() == folder.resolve():
        raise InputError("data_dir", "it is the backup itself; give a new folder")
    store.files.root.mkdir(0o700, parents=True, exist_ok=True)
    with store.database.write() as session:
        store.check_empty(session)
    store.files.create()
    with _local_registry(store.settings) as (copy, path):
        shutil.copyfile(folder / REGISTRY, path)
        with copy.database.write() as session:
            copy.migrate(session)
        copied = _copy_files(_named_files(copy), Files(folder), store.files, progress)
        _copy_logs(Files(folder), store.files)
        with copy.database.snapshot() as source, store.database.write() as session:
            store.check_empty(session)
            store.migrate(session)
            _copy_tables(source, session.connection())
    return copied


def _claim(store: Store, target: Files) -> None:
    with store.read() as session:
        mark = target.root / f"backup-of-{session.scalars(select(Registry.id)).one()}"
    target.root.mkdir(0o700, parents=True, exist_ok=True)
    others = [entry for entry in target.root.iterdir() if entry.name != "lost+found"]
    if others and not mark.exists():
        raise InputError("folder", f"{target.root} holds other things than a backup of this service")
    mark.touch()
    for folder in (target.stored, target.logs, target.scratch):
        folder.mkdir(exist_ok=True)


@contextmanager
def _holding_files(store: Store) -> Iterator[None]:
    hold = new_id()
    with store.write() as change:
        change.session.add(Backup(id=hold, expires=change.now + HOLD_SECONDS))
    try:
        yield
    finally:
        with store.write() as change:
            change.session.execute(delete(Backup).filter_by(id=hold))


@contextmanager
def _local_registry(settings: Settings) -> Iterator[tuple[Store, Path]]:
    """In a temporary folder, since a cluster's disk may lack the locks that SQLite needs."""
    with TemporaryDirectory() as folder:
        own = {"data_dir": Path(folder), "database_url": None, "sqlite_journal": "delete"}
        with closing((store := Store(settings.model_copy(update=own))).database):
            yield store, Path(str(store.database.url.database))


def _copy_tables(source: Connection, target: Connection) -> None:
    for table in _TABLES:
        query = (
            select(table).order_by(Job.parent_id.is_not(None)) if table is Job.__table__ else select(table)
        )
        found = source.execute(query, execution_options={"yield_per": _ROWS_AT_ONCE})
        for rows in found.mappings().partitions():
            target.execute(insert(table), list(map(dict, rows)))


def _named_files(store: Store) -> set[StoredFile]:
    columns = [each for table in _TABLES for each in table.columns if isinstance(each.type, FileColumn)]
    with store.read() as session:
        return {file for each in columns for file in session.scalars(select(each).where(each.is_not(None)))}


def _copy_files(named: set[StoredFile], source: Files, target: Files, progress: Progress) -> Copied:
    damaged, done, size = [], 0, sum(file.size for file in named)
    for file in named:
        if not (target.intact(file) or _copy_file(file, source, target)):
            damaged.append(target.path(file.name).name)
        progress(done := done + file.size, size)
    sync(target.stored)
    return Copied(len(named), size, sorted(damaged))


def _copy_file(file: StoredFile, source: Files, target: Files) -> bool:
    draft, path = target.scratch / new_id(), source.path(file.name)
    # One that has been deleted since has moved, and only ever in this direction.
    for place in (path, source.held / path.name):
        with suppress(FileNotFoundError):
            sync(shutil.copyfile(place, draft))
            return has_checksum(draft.replace(target.path(file.name)), file.sha256)
    return False


def _copy_logs(source: Files, target: Files) -> None:
    logs = {log.name for log in source.logs.glob("*") if log.is_file()}
    for name in logs:
        with suppress(FileNotFoundError):
            shutil.copyfile(source.logs / name, target.logs / name)
    for stale in target.logs.iterdir():
        if stale.name not in logs:
            stale.unlink()
