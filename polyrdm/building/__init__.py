"""A chain from the SMILES of its repeat units."""

from polyrdm.building.polymer import Polymer, build

__all__ = ["Polymer", "build"]
