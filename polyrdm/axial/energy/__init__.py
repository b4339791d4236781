"""The local energy: a fit of the total energy itself, which needs no matrix."""
