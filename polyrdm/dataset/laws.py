"""Laws that every row obeys at any level. They expose a wrong unit or orbital order, at little cost."""

import numpy as np
from pyscf import gto

from polyrdm.errors import InputError
from polyrdm.sparse import BlockSparse, images
from polyrdm.sparse.natural_orbitals import natural_orbitals
from polyrdm.types import Floats

TOLERANCE = 2e-4
"""Far above rounding to six decimals, and far below the effect of moving one block by 0.01 Å."""
_VIRIAL_RATIOS = (0.4, 1.7)
"""Of minus the energy to the kinetic energy: 1 at equilibrium, and 2 for energies in rydberg."""

_CURE = "give spin-traced matrices in PySCF's orbital order, with distances in ångström"


def check_matrices(
    row: int, mol: gto.Mole, rdm1: Floats, cumulant: BlockSparse | None, truncated: bool, precision: float
) -> None:
    """`precision` is the relative rounding of the type in which `rdm1` was stored."""
    field, largest = f"rdm1_tril[{row}]", np.abs(rdm1).max()
    if not largest < 1e6:
        raise InputError(field, "it holds a value that is huge or not finite")
    tolerance = max(TOLERANCE, 10 * precision) * max(largest / 2.2, 1)
    overlap = mol.intor_symmetric("int1e_ovlp")
    product = rdm1 @ overlap
    if abs((trace := np.trace(product)) - mol.nelectron) > min(tolerance * mol.nelectron**0.5, 0.5):
        raise InputError(
            field, f"Tr(DS) is {trace:.4f}, but the atoms have {mol.nelectron} electrons; {_CURE}"
        )
    if cumulant is None:
        if (error := np.abs(product @ rdm1 - 2 * rdm1).max()) > tolerance:
            raise InputError(field, f"DSD differs from 2D by {error:.1e} at this geometry; {_CURE}")
        return
    # CCSD occupations are not strictly bounded, but they stray by far less than this.
    if np.abs(natural_orbitals(rdm1, overlap)[0] - 1).max() > 1.01:
        raise InputError(field, f"a natural occupation lies outside 0 to 2; {_CURE}")
    expected = np.vdot(product, product.T) / 2 - trace
    if not truncated and abs((found := _trace(cumulant, overlap)) - expected) > 10 * tolerance:
        raise InputError(
            f"cumulant[{row}]", f"its trace is {found:.4f}, but D implies {expected:.4f}; {_CURE}"
        )


def check_fock(row: int, mol: gto.Mole, rdm1: Floats, fock: Floats | None) -> None:
    product = np.zeros(1) if fock is None else fock @ rdm1 @ mol.intor_symmetric("int1e_ovlp")
    if not (error := abs(product - product.T).max()) < 10 * TOLERANCE:
        raise InputError(
            f"fock_tril[{row}]", f"FDS differs from SDF by {error:.1e}; give the converged Fock matrix of D"
        )


def check_virial(row: int, mol: gto.Mole, rdm1: Floats, energy: float) -> None:
    kinetic, (low, high) = np.vdot(mol.intor_symmetric("int1e_kin"), rdm1), _VIRIAL_RATIOS
    # A core potential takes most of the kinetic energy away with the core.
    if not low < -energy / kinetic < (20 if mol.has_ecp() else high):
        raise InputError(
            f"energy[{row}]",
            f"it is {energy:.6g}, but the kinetic energy implies about {-kinetic:.4g}; "
            "give total energies in hartree",
        )


def _trace(cumulant: BlockSparse, overlap: Floats) -> float:
    """The sum of L[pqrs] S[pq] S[rs]."""
    total = 0.0
    for place, block in cumulant.blocks():
        p, q, r, s = cumulant.layout.slices(place)
        total += len(images(place)) * np.vdot(overlap[p, q], np.tensordot(block, overlap[r, s]))
    return float(total)
