"""Atoms in space: what every calculation, result and download is about."""

from polyrdm.structure.atoms import Structure

__all__ = ["Structure"]
