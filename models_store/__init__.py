"""What the service keeps: the registry, and the files that it points to. `jobs` has the work in progress."""
