"""The references from which the flexible model is made, and those by which it is judged."""
