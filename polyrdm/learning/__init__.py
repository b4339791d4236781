"""Fitting RDM blocks to their environments, and assembling chains from the fits."""
