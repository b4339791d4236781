"""A flexible model of a new polymer, from references on fragments of it."""
