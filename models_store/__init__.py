"""What the service keeps: the registry, the files that it points to, and the state of jobs."""
