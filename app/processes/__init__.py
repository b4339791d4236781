"""The processes that `serve` and `worker` run."""
