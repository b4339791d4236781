"""Add a learning job's outlook, and an imported model's history."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("outlook", sa.JSON(none_as_null=True), nullable=True))
    op.add_column("models", sa.Column("history", sa.JSON(none_as_null=True), nullable=True))
