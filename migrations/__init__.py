"""Alembic migrations of the registry. The service applies them when it starts."""
