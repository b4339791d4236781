"""Physical laws that a row must obey. They expose an import's wrong unit, orbital order or level."""

import numpy as np

from polyrdm.chain import Chain
from polyrdm.errors import InputError
from polyrdm.level import Level
from polyrdm.molecule import molecule
from polyrdm.natural_orbitals import natural_orbitals
from polyrdm.reference.energy import rdm_energy
from polyrdm.sparse import BlockSparse, images
from polyrdm.types import Floats

TOLERANCE = 2e-4
"""Far above rounding to six decimals, and far below the effect of moving one block by 0.01 Å."""

_CURE = "give spin-traced matrices in PySCF's orbital order, with distances in ångström"


def check_matrices(
    row: int,
    chain: Chain,
    level: Level,
    rdm1: Floats,
    cumulant: BlockSparse | None,
    dropped_squares: float,
    precision: float,
) -> None:
    """`precision` is the relative rounding of the type in which `rdm1` was stored."""
    field, tolerance = f"rdm1_tril[{row}]", max(TOLERANCE, 10 * precision)
    if not np.abs(rdm1).max() < 1e6:
        raise InputError(field, "it holds a value that is huge or not finite")
    mol = molecule(chain, level)
    overlap = mol.intor_symmetric("int1e_ovlp")
    product = rdm1 @ overlap
    if abs((trace := np.trace(product)) - mol.nelectron) > tolerance * mol.nelectron**0.5:
        raise InputError(
            field, f"Tr(DS) is {trace:.4f}, but the chain has {mol.nelectron} electrons; {_CURE}"
        )
    if cumulant is None:
        if (error := np.abs(product @ rdm1 - 2 * rdm1).max()) > tolerance:
            raise InputError(field, f"DSD differs from 2D by {error:.1e} at this geometry; {_CURE}")
        return
    # CCSD occupations are not strictly bounded, but they stray by far less than this.
    if np.abs(natural_orbitals(rdm1, overlap)[0] - 1).max() > 1.01:
        raise InputError(field, f"a natural occupation lies outside 0 to 2; {_CURE}")
    expected = np.vdot(product, product.T) / 2 - trace
    if dropped_squares == 0 and abs((found := _trace(cumulant, overlap)) - expected) > 10 * tolerance:
        raise InputError(
            f"cumulant[{row}]", f"its trace is {found:.4f}, but D implies {expected:.4f}; {_CURE}"
        )


def check_energy(
    chain: Chain,
    level: Level,
    rdm1: Floats,
    cumulant: BlockSparse | None,
    dropped_squares: float,
    stored: float,
) -> None:
    energy = rdm_energy(chain, level, rdm1, cumulant)
    # Dropped blocks were seen to carry up to 0.12 Eh for each unit of their sum of squares.
    if abs(energy - stored) > 2e-7 * abs(energy) + 1e-5 + dropped_squares / 2:
        raise InputError(
            "level",
            f"at {level} row 0 has an energy of {energy:.6f} Eh, but the file says {stored:.6f}; "
            "state the level that computed it, and energies in hartree",
        )


def _trace(cumulant: BlockSparse, overlap: Floats) -> float:
    """The sum of L[pqrs] S[pq] S[rs]."""
    total = 0.0
    for place, block in cumulant.blocks():
        p, q, r, s = cumulant.layout.slices(place)
        total += len(images(place)) * np.vdot(overlap[p, q], np.tensordot(block, overlap[r, s]))
    return float(total)
