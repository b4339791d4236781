"""The processes that run jobs. `worker.kinds` holds what each kind of job does."""

TURNED_AWAY = 3
"""The exit status of a worker that it is no use to start again."""
