"""Gaussian's formatted checkpoint, through IOData."""

from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
from iodata import IOData, dump_one
from iodata.basis import MolecularBasis, Shell
from iodata.convert import convert_conventions
from iodata.formats.fchk import CONVENTIONS
from iodata.orbitals import MolecularOrbitals
from pyscf import gto

from polyrdm.downloads.selection import Selection
from polyrdm.properties.whole import canonical_orbitals


def write(selection: Selection, path: Path) -> None:
    """The format has no occupations, so only its density holds all of a D that is not idempotent."""
    result = selection.result()
    mol, level, (energies, _, orbitals) = result.molecule(), result.level, canonical_orbitals(result)
    size, basis = mol.nao, _basis(mol)
    # IOData would put the orbitals in the file's order, but not the density. Its functions are normalised.
    order, signs = convert_conventions(basis, CONVENTIONS)
    scales = signs * np.sqrt(mol.intor_symmetric("int1e_ovlp").diagonal())[order]
    rdm1 = result.rdm1.dense()[np.ix_(order, order)] * np.outer(scales, scales)
    missing, occupations = size - len(energies), 2.0 * (np.arange(size) < mol.nelectron // 2)
    coefficients = np.pad(orbitals[order] * scales[:, None], ((0, 0), (0, missing)))
    data = IOData(
        title=f"{result.structure.name}, {level}"[:72],
        run_type="energy",
        lot=f"R{level.method}",
        obasis_name=level.basis,
        atnums=result.structure.numbers,
        atcorenums=mol.atom_charges().astype(float),
        atcoords=mol.atom_coords(),
        obasis=MolecularBasis(basis.shells, CONVENTIONS, "L2"),
        mo=MolecularOrbitals(
            "restricted", size, size, occupations, coefficients, np.pad(energies, (0, missing))
        ),
        one_rdms={"scf": rdm1},
    )
    dump_one(data, str(path), fmt="fchk")


def _basis(mol: gto.Mole) -> MolecularBasis:
    shells, conventions = [], {}
    for shell in range(mol.nbas):
        momentum = int(mol.bas_angular(shell))
        kind = "c" if mol.cart or momentum < 2 else "p"
        for column in mol.bas_ctr_coeff(shell).T:
            shells.append(
                Shell(int(mol.bas_atom(shell)), [momentum], [kind], mol.bas_exp(shell), column[:, None])
            )
        cartesians = ["".join(axes) or "1" for axes in combinations_with_replacement("xyz", momentum)]
        harmonics = [f"{'s' if m < 0 else 'c'}{abs(m)}" for m in range(-momentum, momentum + 1)]
        conventions[momentum, kind] = cartesians if kind == "c" else harmonics
    return MolecularBasis(shells, conventions, "L2")
