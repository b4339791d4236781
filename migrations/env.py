"""Alembic's entry point, for the service and for the `alembic` command alike."""

from alembic import context
from sqlalchemy import Connection

from models_store.database import Database
from models_store.files import Files
from models_store.settings import Settings
from models_store.tables import Base


def migrate(connection: Connection) -> None:
    context.configure(connection=connection, target_metadata=Base.metadata, render_as_batch=True)
    with context.begin_transaction():
        context.run_migrations()


if given := context.config.attributes.get("connection"):
    migrate(given)
else:
    context.config.attributes["files"] = Files((settings := Settings()).data_dir)
    with Database(settings).write() as session:
        migrate(session.connection())
