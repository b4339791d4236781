"""A job of kind K is done by `run(attempt: Attempt) -> Outcome` in the module K."""
