"""The processes that run jobs. `worker.kinds` holds what each kind of job does."""
