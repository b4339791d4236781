"""Properties of D and one-electron integrals, summed over windows on the structure in linear time."""

from typing import Any

import numpy as np
from pyscf.data.nist import AU2DEBYE

from polyrdm.cost import Cost
from polyrdm.level import Level
from polyrdm.level.molecule import n_orbitals
from polyrdm.level.overlap import windows
from polyrdm.result import Result
from polyrdm.structure import Structure

WEAKEST_BOND = 0.05
_WINDOW_ORBITALS = 700


def charges(result: Result) -> dict[str, Any]:
    found = np.empty((2, len(result.structure.numbers)))
    for window in windows(result.structure, result.level):
        rdm1, overlap = result.rdm1.among(window.blocks), window.mol.intor_symmetric("int1e_ovlp")
        own, starts = slice(window.own_atoms), window.starts[: window.own_atoms + 1]
        values, vectors = np.linalg.eigh(overlap)
        root = (vectors[: starts[-1]] * np.sqrt(abs(values))) @ vectors.T
        populations = np.vecdot(rdm1[: starts[-1]], overlap[: starts[-1]]), np.vecdot(root @ rdm1, root)
        found[:, window.atoms[own]] = window.mol.atom_charges()[own] - np.add.reduceat(
            populations, starts[:-1], 1
        )
    firsts, residues = result.structure.first_atoms[:-1], result.structure.residues
    return {
        "charges": {
            scheme: {"atoms": by_atom.tolist(), "blocks": np.add.reduceat(by_atom, firsts).tolist()}
            | ({"residues": residues.sums(by_atom)} if residues else {})
            for scheme, by_atom in zip(("mulliken", "lowdin"), found, strict=True)
        }
    }


def bond_orders(result: Result) -> dict[str, Any]:
    """Mayer's: the sum of (DS)[pq] (DS)[qp] over p on one atom and q on the other."""
    bonds = []
    for window in windows(result.structure, result.level):
        rdm1, overlap = result.rdm1.among(window.blocks), window.mol.intor_symmetric("int1e_ovlp")
        starts, atoms = window.starts, window.atoms.tolist()
        own = slice(starts[window.own_atoms])
        by_atom = np.add.reduceat((rdm1[own] @ overlap) * (overlap[own] @ rdm1), starts[:-1], axis=1)
        orders = np.add.reduceat(by_atom, starts[: window.own_atoms])
        strong = np.argwhere(orders >= WEAKEST_BOND).tolist()
        bonds += [[atoms[i], atoms[j], float(orders[i, j])] for i, j in strong if atoms[i] < atoms[j]]
    return {"bond_orders": sorted(bonds)}


def dipole(result: Result) -> dict[str, Any]:
    """About the centre of nuclear charge, where an error in the electron count matters least."""
    whole, moment = result.molecule(), np.zeros(3)
    centre = np.average(whole.atom_coords(), axis=0, weights=whole.atom_charges())
    for window in windows(result.structure, result.level):
        with window.mol.with_common_origin(centre):
            positions = window.own_rows("int1e_r")
        moment -= np.einsum("xpq,pq->x", positions, result.rdm1.among(window.blocks)[: positions.shape[1]])
    kind = "unrelaxed" if result.level.correlated else "variational"
    return {"dipole_debye": (moment * AU2DEBYE).tolist(), "dipole_kind": kind}


def window_cost(structure: Structure, level: Level) -> Cost:
    window = min(m := n_orbitals(structure, level), _WINDOW_ORBITALS)
    return Cost(3e-7 * m * window, 8 * m * window + 64 * window**2)


def root_cost(structure: Structure, level: Level) -> Cost:
    m = n_orbitals(structure, level)
    return window_cost(structure, level) + Cost(6e-10 * m * min(m, _WINDOW_ORBITALS) ** 2)
