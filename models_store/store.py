"""The database and the data folder, kept in step."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import select
from sqlalchemy.orm import Session

from models_store.database import Database
from models_store.files import Files, StoredFile, remove
from models_store.settings import Settings
from models_store.tables import Registry, new_id
from polyrdm.errors import InputError

if TYPE_CHECKING:
    from alembic.config import Config


class Store:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(settings)
        self.files = Files(settings.data_dir)

    def read(self) -> Session:
        return self.database.read()

    @contextmanager
    def write(self) -> Iterator[Change]:
        with self.database.write() as session:
            change = Change(self, session)
            yield change
        for path in change.obsolete:
            remove(path)

    def create(self) -> None:
        """Make the folders, and bring the tables up to date."""
        from alembic import command

        self.files.root.mkdir(parents=True, exist_ok=True)
        with self.database.write() as session:
            command.upgrade(_migrations(session), "head")
            if session.scalar(select(Registry)) is None:
                session.add(Registry(id=new_id()))
        self.files.create()
        self._marker().touch()

    def check_shared(self) -> None:
        """Refuse a folder other than the API's: results stored there could never be downloaded."""
        if not (self.files.stored.is_dir() and self._marker().exists()):
            raise InputError(
                "data_dir",
                f"{self.files.root} does not belong to this database; "
                "start `polyrdm serve` first, and give the folder that it uses",
            )
        with self.read() as session:
            _migrations(session)

    def _marker(self) -> Path:
        with self.read() as session:
            return self.files.root / f"registry-{session.scalars(select(Registry.id)).one()}"


def _migrations(session: Session) -> Config:
    """Alembic's settings for a registry, unless a newer release has changed it."""
    from alembic import config, migration, script

    settings = config.Config(attributes={"connection": session.connection()})
    settings.set_main_option("script_location", "migrations:")
    known = {found.revision for found in script.ScriptDirectory.from_config(settings).walk_revisions()}
    if (
        revision := migration.MigrationContext.configure(session.connection()).get_current_revision()
    ) not in {None, *known}:
        raise InputError(
            "database",
            f"its revision, {revision}, is of a newer release; it was left as it is. Upgrade polyrdm",
        )
    return settings


class Change:
    """One transaction, and the files to remove once it has been committed."""

    def __init__(self, store: Store, session: Session) -> None:
        self.session = session
        self.settings = store.settings
        self.files = store.files
        self.now = store.database.now
        self.obsolete: list[Path] = []

    def discard(self, file: StoredFile | None) -> None:
        if file is not None:
            self.obsolete.append(self.files.path(file.name))
