"""Learned reduced density matrices of polymers."""

__version__ = "0.1.0"
