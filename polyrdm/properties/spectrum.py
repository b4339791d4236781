"""The band edges, the levels near them, and the density of states."""

from typing import Any

import numpy as np
from pyscf.data.nist import HARTREE2EV

from polyrdm.level import Level
from polyrdm.level.molecule import atom_sizes
from polyrdm.reference.energy import fock_matrix
from polyrdm.result import Result
from polyrdm.sparse.levels import Side, exact_sides
from polyrdm.structure import Structure
from polyrdm.types import Floats, Ints

BROADENING, _STEP, _BELOW, _ABOVE = 0.4, 0.1, 20.0, 4.0
"""Electronvolts: of the Gaussians, of the grid, and how far that reaches beyond each edge."""
_EDGE_ERROR = 0.65
"""Hartree for each unit of the norm of a row of D's error, as measured on training molecules."""


def spectrum(result: Result) -> dict[str, Any]:
    """From the operator that gave D if the result holds it, and otherwise from one Fock build."""
    structure, level, mol = result.structure, result.level, result.molecule()
    fock = result.fock.dense() if result.fock else fock_matrix(structure, level, result.rdm1.dense())
    overlap, groups = mol.intor_symmetric("int1e_ovlp"), element_groups(structure, level)
    return described(structure, level, exact_sides(fock, overlap, mol.nelectron // 2, groups))


def element_groups(structure: Structure, level: Level) -> Ints:
    """[orbitals]: the number of each one's element, in the order of the alphabet."""
    return np.unique(structure.elements, return_inverse=True)[1].repeat(atom_sizes(structure, level))


def edge_error(estimated_rmse: float, orbitals: int) -> float:
    """What is expected of a predicted HOMO or LUMO, in hartree."""
    return float(_EDGE_ERROR * estimated_rmse * np.sqrt(orbitals))


def described(structure: Structure, level: Level, sides: tuple[Side, Side]) -> dict[str, Any]:
    starts = np.cumsum([0, *atom_sizes(structure, level)[:-1]])
    filled, empty = (
        [
            _level(structure, energy, by_atom)
            for energy, by_atom in zip(
                side.energies, np.add.reduceat(side.populations, starts).T, strict=True
            )
        ]
        for side in sides
    )
    homo, lumo = filled[0]["energy"], empty[0]["energy"]
    edges = {"homo": homo, "lumo": lumo, "gap": lumo - homo, "gap_ev": (lumo - homo) * HARTREE2EV}
    dos = _density_of_states(sides, sorted(structure.species), homo * HARTREE2EV, lumo * HARTREE2EV)
    return {"spectrum": edges | {"filled": filled, "empty": empty, "dos": dos}}


def _level(structure: Structure, energy: float, populations: Floats) -> dict[str, Any]:
    """Mulliken's populations of a diffuse level may be negative, so their sizes are taken."""
    shares = abs(populations) / abs(populations).sum()
    centre = shares @ structure.positions
    return {
        "energy": float(energy),
        "centre": centre.tolist(),
        "radius": float(np.sqrt(shares @ np.square(structure.positions - centre).sum(axis=1))),
        "participation": float(1 / (shares @ shares)),
        "atoms": np.argsort(-shares)[:5].tolist(),
    }


def _density_of_states(
    sides: tuple[Side, Side], elements: list[str], homo: float, lumo: float
) -> dict[str, Any]:
    """On a grid that all frames share where they overlap, so that they can be averaged."""
    grid = _STEP * np.arange(round((homo - _BELOW) / _STEP), round((lumo + _ABOVE) / _STEP) + 1)
    nodes, weights = np.hstack([side.nodes for side in sides]), np.hstack([side.weights for side in sides])
    offsets = (nodes[:, None] * HARTREE2EV - grid) / BROADENING
    states = weights @ np.exp(-(offsets**2) / 2) / (BROADENING * np.sqrt(2 * np.pi))
    return {
        "energy_ev": grid.round(6).tolist(),
        "total": states.sum(axis=0).round(6).tolist(),
        "by_element": dict(zip(elements, states.round(6).tolist(), strict=True)),
    }
