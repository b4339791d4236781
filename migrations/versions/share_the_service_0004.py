"""Add backups and the versions of a service and its workers, and move large requests and results to files."""

import sqlalchemy as sa
from alembic import context, op

from models_store.jobs.bulk import MOST_IN_A_ROW, split
from models_store.tables import FileColumn

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "backups",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("expires", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_backups")),
    )
    op.add_column("registry", sa.Column("version", sa.String(), nullable=True))
    # A worker of the first release gives no count of crashes, so it can neither sign on nor go on.
    op.execute("DELETE FROM workers")
    with op.batch_alter_table("workers") as workers:
        workers.add_column(sa.Column("crashes", sa.BigInteger(), nullable=False))
    for name in ("spec", "result"):
        op.add_column("jobs", sa.Column(f"{name}_file", sa.JSON(none_as_null=True), nullable=True))
        _move_to_files(name)


def _move_to_files(name: str) -> None:
    """A file is named for its job, so an upgrade that is run again leaves no second copy."""
    value, file = sa.column(name, sa.JSON), sa.column(f"{name}_file", FileColumn)
    jobs = sa.table("jobs", sa.column("id"), sa.column("parent_id"), value, file)
    connection, files = op.get_bind(), context.config.attributes["files"]
    large = sa.func.length(sa.cast(value, sa.Text)) > MOST_IN_A_ROW
    for job in connection.scalars(sa.select(jobs.c.id).where(large, jobs.c.parent_id.is_(None))).all():
        whole = connection.scalars(sa.select(value).where(jobs.c.id == job)).one()
        kept, stored = split(files, f"{job}-{name}", whole)
        connection.execute(sa.update(jobs).where(jobs.c.id == job).values({value: kept, file: stored}))
