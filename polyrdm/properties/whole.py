"""Properties that need the whole molecule at once: two-electron integrals, or a dense diagonalisation."""

from typing import Any

import numpy as np
from pyscf.data.nist import BOHR, HARTREE2EV

from polyrdm.chain import Chain
from polyrdm.cost import Cost
from polyrdm.level import Level
from polyrdm.level.molecule import n_orbitals
from polyrdm.reference.cost import energy_cost
from polyrdm.reference.energy import fock_matrix
from polyrdm.reference.mean_field import mean_field
from polyrdm.result import Result
from polyrdm.sparse.natural_orbitals import diagonalised, natural_orbitals, orthonormal_basis
from polyrdm.structure import Structure
from polyrdm.types import Floats


def levels(result: Result) -> dict[str, Any]:
    mol = result.molecule()
    fock = fock_matrix(result.structure, result.level, result.rdm1.dense())
    energies = diagonalised(fock, orthonormal_basis(mol.intor_symmetric("int1e_ovlp")))[0]
    homo, lumo = energies[mol.nelectron // 2 - 1 :][:2]
    return {
        "homo": float(homo),
        "lumo": float(lumo),
        "gap": float(lumo - homo),
        "gap_ev": float(lumo - homo) * HARTREE2EV,
    }


def occupations(result: Result) -> dict[str, Any]:
    return {"occupations": leading_orbitals(result)[0].tolist()}


def gradient(result: Result) -> dict[str, Any]:
    """The analytic gradient, taking the N/2 leading natural orbitals for the self-consistent ones.

    It is by each distance of a chain, and by each coordinate [atoms, xyz] of plain atoms.
    """
    mol = result.molecule()
    occupied = leading_orbitals(result)[1][:, : mol.nelectron // 2]
    nuclear, structure = mean_field(mol, result.level).gradient(occupied), result.structure
    return {
        "gradient": (
            axial_gradient(structure, nuclear) if isinstance(structure, Chain) else nuclear / BOHR
        ).tolist()
    }


def axial_gradient(chain: Chain, nuclear: Floats) -> Floats:
    """[blocks - 1] in hartree/ångström, from PySCF's [atoms, xyz] in hartree/bohr.

    A distance moves every atom beyond it.
    """
    return np.asarray(np.cumsum(nuclear[::-1, 2])[::-1][chain.first_atoms[1:-1]] / BOHR)


def leading_orbitals(result: Result) -> tuple[Floats, Floats]:
    """The natural occupations [k], largest first, and their orbitals [m, k] by column."""
    numbers, orbitals = natural_orbitals(result.rdm1.dense(), result.molecule().intor_symmetric("int1e_ovlp"))
    return numbers[::-1], orbitals[:, ::-1]


def canonical_orbitals(result: Result) -> tuple[Floats, Floats, Floats]:
    """Energies [k], occupations [k] and orbitals [m, k], which give back D.

    With no operator they are the natural orbitals, whose energies are given as zero.
    """
    numbers, orbitals = leading_orbitals(result)
    if result.fock is None:
        return 0 * numbers, numbers, orbitals
    fock, filled = result.fock.dense(), numbers > 1
    energies, parts = zip(*(diagonalised(fock, orbitals[:, side]) for side in (filled, ~filled)), strict=True)
    return np.hstack(energies), np.where(filled, 2.0, 0), np.hstack(parts)


def eigenvalue_cost(structure: Structure, level: Level) -> Cost:
    m = n_orbitals(structure, level)
    return Cost(5e-10 * m**3, 64 * m**2)


def gradient_cost(structure: Structure, level: Level) -> Cost:
    return energy_cost(structure, level) * 4
