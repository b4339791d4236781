"""The state of jobs: what users and workers do to them, and what they add to the registry."""
