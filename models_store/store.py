"""The database and the data folder, kept in step."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import inspect, select
from sqlalchemy.orm import Session

from models_store.database import Database
from models_store.errors import TurnedAway
from models_store.files import Files, StoredFile, remove
from models_store.settings import Settings
from models_store.tables import Backup, Registry, new_id
from models_store.version import version
from polyrdm.errors import InputError

if TYPE_CHECKING:
    from alembic.config import Config


class Store:
    def __init__(self, settings: Settings, pooled: bool = False, patience: float = 10) -> None:
        self.settings = settings
        self.database = Database(settings, pooled, patience)
        self.files = Files(settings.data_dir)

    def read(self) -> Session:
        return self.database.read()

    @contextmanager
    def write(self) -> Iterator[Change]:
        with self.database.write() as session:
            change = Change(self, session)
            yield change
            holding = bool(change.obsolete) and is_backing_up(change)
        for path in change.obsolete:
            if holding and path.parent == self.files.stored:
                with suppress(FileNotFoundError):
                    path.replace(self.files.held / path.name)
            remove(path)

    def create(self) -> None:
        """Make the folders, bring the tables up to date, and take them over for this host and version."""
        self.files.root.mkdir(0o700, parents=True, exist_ok=True)
        self.database.check_host(taking_over=True)
        with self.database.write() as session:
            self.migrate(session)
            registry = session.scalar(select(Registry)) or Registry(id=new_id())
            registry.version = version()
            session.add(registry)
            marker = self._marker(session)
        self.database.mark_host()
        marker.touch()
        # The first release's workers look for this mark, and for nothing that would show them their age.
        (self.files.root / f"registry-{registry.id}").unlink(missing_ok=True)

    def migrate(self, session: Session) -> None:
        from alembic import command

        settings = _migrations(session)
        self.files.create()
        settings.attributes["files"] = self.files
        command.upgrade(settings, "head")

    def check_shared(self) -> None:
        """Refuse another host's SQLite file, another version, and a folder other than the API's.

        Results stored there could never be downloaded.
        """
        self.database.check_host()
        if self.files.stored.is_dir():
            with self.database.write() as session:
                _migrations(session)
                if inspect(session.connection()).has_table(Registry.__tablename__):
                    check_version(
                        session, known=inspect(session.connection()).has_table(Backup.__tablename__)
                    )
                    if self._marker(session).exists():
                        return
        raise InputError(
            "data_dir",
            f"{self.files.root} does not belong to this database; "
            "start `polyrdm serve` first, and give the folder that it uses",
        )

    def check_empty(self, session: Session) -> None:
        if inspect(session.connection()).has_table(Registry.__tablename__):
            raise InputError(
                "database", "it holds a registry already; give a new folder or an empty database"
            )

    def _marker(self, session: Session) -> Path:
        return self.files.root / f"store-{session.scalars(select(Registry.id)).one()}"


def check_version(session: Session, known: bool = True) -> None:
    """A registry that has not been upgraded does not know its own."""
    if (theirs := session.scalar(select(Registry.version)) if known else "an older release") != version():
        raise TurnedAway(
            "version",
            f"this is polyrdm {version()}, and the service was started with {theirs}; "
            "install the same here, or start `polyrdm serve` again with this one",
        )


def is_backing_up(change: Change) -> bool:
    return change.session.scalar(select(Backup.id).where(Backup.expires > change.now).limit(1)) is not None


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
