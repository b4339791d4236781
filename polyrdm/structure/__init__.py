"""Atoms in space: what every calculation, result and download is about."""

from polyrdm.structure.atoms import Frames, Structure

__all__ = ["Frames", "Structure"]
