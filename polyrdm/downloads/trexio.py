"""TREXIO: nuclei, basis, overlap, natural orbitals, and the 1- and 2-RDM in those orbitals."""

from pathlib import Path
from threading import Lock

import numpy as np
import trexio
from pyscf import gto
from pytrexio.pytrexio import trexio_has_back_end

from polyrdm import __version__
from polyrdm.downloads.arrays import add_disconnected
from polyrdm.downloads.limits import MAX_TREXIO_RDM2_ORBITALS
from polyrdm.downloads.selection import Selection
from polyrdm.errors import InputError
from polyrdm.properties.whole import leading_orbitals
from polyrdm.sparse import BlockSparse
from polyrdm.types import Floats, Ints

HAS_HDF5 = trexio_has_back_end(trexio.TREXIO_HDF5)
"""pip builds the library from its source, with what the machine has."""

_NEGLIGIBLE = 1e-13
_SLAB = 8
# TREXIO brings an HDF5 library of its own, which h5py's lock does not cover.
_ONE_AT_A_TIME = Lock()


def write(selection: Selection, path: Path) -> None:
    if not HAS_HDF5:
        raise InputError(
            "format",
            "the trexio library was built here without HDF5; install libhdf5-dev and pkg-config, "
            "and run: pip install --force-reinstall --no-deps --no-cache-dir trexio",
        )
    fits = selection.layout.n_orbitals <= MAX_TREXIO_RDM2_ORBITALS
    result = selection.result()
    mol, (occupations, orbitals) = result.molecule(), leading_orbitals(result)
    order, overlap = _order(mol), mol.intor_symmetric("int1e_ovlp")
    description = f"{result.structure.name}, {result.level}"
    if result.level.correlated and not fits:
        description += f"; the 2-RDM is left out beyond {MAX_TREXIO_RDM2_ORBITALS} orbitals"
    fields = {
        "metadata_code_num": 1,
        "metadata_code": [f"polyrdm {__version__}"],
        "metadata_description": description,
        **_particles(mol),
        **_basis(mol),
        **(_core_potentials(mol) if mol.has_ecp() else {}),
        "ao_1e_int_overlap": overlap[np.ix_(order, order)],
        "mo_type": "Natural",
        "mo_num": len(occupations),
        "mo_coefficient": np.ascontiguousarray(orbitals[order].T),
        "mo_occupation": occupations.copy(),
        "rdm_1e": np.diag(occupations),
    }
    path.unlink(missing_ok=True)
    with _ONE_AT_A_TIME, trexio.File(str(path), "w", trexio.TREXIO_HDF5) as file:
        for name, value in fields.items():
            getattr(trexio, f"write_{name}")(file, value)
        if fits and result.level.correlated:
            cumulant = selection.file.tensor("cumulant", selection.rows[0])
            _write_rdm2(file, cumulant, np.diag(occupations), orbitals.T @ overlap)


def _particles(mol: gto.Mole) -> dict[str, object]:
    return {
        "nucleus_num": mol.natm,
        "nucleus_label": mol.elements,
        "nucleus_charge": mol.atom_charges(),
        "nucleus_coord": mol.atom_coords(),
        "nucleus_repulsion": float(mol.energy_nuc()),
        "electron_up_num": mol.nelectron // 2,
        "electron_dn_num": mol.nelectron // 2,
        "pbc_periodic": 0,
    }


def _shells(mol: gto.Mole) -> list[tuple[int, int]]:
    """TREXIO's shells, each as PySCF's shell and one of its contractions."""
    return [(shell, contraction) for shell in range(mol.nbas) for contraction in range(mol.bas_nctr(shell))]


def _basis(mol: gto.Mole) -> dict[str, object]:
    shells = _shells(mol)
    momenta = np.array([mol.bas_angular(shell) for shell, _ in shells])
    exponents = np.concatenate([mol.bas_exp(shell) for shell, _ in shells])
    owners = np.repeat(np.arange(len(shells)), [mol.bas_nprim(shell) for shell, _ in shells])
    sizes = (momenta + 1) * (momenta + 2) // 2 if mol.cart else 2 * momenta + 1
    # TREXIO's solid harmonics lack this factor. So do PySCF's Cartesian functions from d upwards.
    angular = np.sqrt((2 * momenta + 1) / (4 * np.pi))
    return {
        "basis_type": "Gaussian",
        "basis_shell_num": len(shells),
        "basis_prim_num": len(exponents),
        "basis_nucleus_index": [int(mol.bas_atom(shell)) for shell, _ in shells],
        "basis_shell_ang_mom": momenta,
        "basis_shell_factor": np.ones(len(shells)),
        "basis_r_power": np.zeros(len(shells), int),
        "basis_shell_index": owners,
        "basis_exponent": exponents,
        "basis_coefficient": np.concatenate([mol.bas_ctr_coeff(shell)[:, k] for shell, k in shells]),
        "basis_prim_factor": gto.gto_norm(momenta[owners], exponents) * angular[owners],
        "ao_cartesian": int(mol.cart),
        "ao_num": mol.nao,
        "ao_shell": np.repeat(np.arange(len(shells)), sizes),
        "ao_normalization": np.repeat(np.where(mol.cart & (momenta > 1), 1 / angular, 1), sizes),
    }


def _order(mol: gto.Mole) -> Ints:
    """PySCF's number for each of TREXIO's orbitals, whose spherical shells run m = 0, 1, -1, 2, -2."""
    if mol.cart:
        return np.arange(mol.nao)
    order: list[int] = []
    for shell, _ in _shells(mol):
        momentum = mol.bas_angular(shell)
        numbers = [1, -1, 0] if momentum == 1 else range(-momentum, momentum + 1)
        order += [len(order) + k for k in np.argsort([2 * abs(m) - (m > 0) for m in numbers])]
    return np.array(order)


def _core_potentials(mol: gto.Mole) -> dict[str, object]:
    shells = mol._ecpbas[mol._ecpbas[:, gto.SO_TYPE_OF] == 0]
    terms = np.repeat(shells, shells[:, gto.NPRIM_OF], axis=0)
    within = np.concatenate([np.arange(count) for count in shells[:, gto.NPRIM_OF]])
    atoms, momenta = terms[:, gto.ATOM_OF].copy(), terms[:, gto.ANG_OF]
    # PySCF marks the local channel with -1, and TREXIO with one more than the highest projector.
    local = np.zeros(mol.natm, int)
    np.maximum.at(local, atoms, momenta + 1)
    return {
        "ecp_num": len(terms),
        "ecp_z_core": [int(mol.atom_nelec_core(atom)) for atom in range(mol.natm)],
        "ecp_max_ang_mom_plus_1": local,
        "ecp_nucleus_index": atoms,
        "ecp_ang_mom": np.where(momenta < 0, local[atoms], momenta),
        "ecp_exponent": mol._env[terms[:, gto.PTR_EXP] + within],
        "ecp_coefficient": mol._env[terms[:, gto.PTR_COEFF] + within],
        "ecp_power": terms[:, gto.RADI_POWER] - 2,
    }


def _write_rdm2(file: trexio.File, cumulant: BlockSparse, rdm1: Floats, to_orbitals: Floats) -> None:
    """`rdm1` is in the natural orbitals already. TREXIO's [i, j, k, l] is our G[i, k, j, l]."""
    dense, written = cumulant.dense(), 0
    for first in range(0, len(rdm1), _SLAB):
        rows = slice(first, first + _SLAB)
        slab = np.tensordot(to_orbitals[rows], dense, 1)
        for _ in range(3):
            slab = np.tensordot(slab, to_orbitals, (1, 1))
        add_disconnected(slab, rdm1[rows], rdm1, rdm1[rows], rdm1)
        for i, part in enumerate(slab.swapaxes(1, 2), start=first):
            kept = abs(part) > _NEGLIGIBLE
            if count := int(kept.sum()):
                indices = np.column_stack([np.full(count, i), *kept.nonzero()])
                trexio.write_rdm_2e(file, written, count, indices, part[kept])
                written += count
