"""A structure as a PySCF molecule, and what can be counted without building one."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from pyscf import df, gto, lib

from polyrdm.level import EVEN_TEMPERED, Level, basis
from polyrdm.structure import Structure
from polyrdm.structure.elements import NUMBERS
from polyrdm.types import Ints


@dataclass(frozen=True)
class _Elements:
    """One atom of each element, built once: a molecule's libcint tables are rows of its tables.

    The arrays are indexed by atomic number.
    """

    mol: gto.Mole
    atom: Ints
    orbitals: Ints
    electrons: Ints


@lru_cache
def _elements(symbols: frozenset[str], level: Level) -> _Elements:
    ordered = sorted(symbols)
    potentials = {symbol: basis.core_potential(level.basis, symbol) for symbol in ordered}
    potentials = {symbol: potential for symbol, potential in potentials.items() if potential}
    mol = gto.Mole(verbose=0, spin=None, cart=level.cartesian, ecp=potentials)
    mol.atom = [(symbol, (0, 0, number)) for number, symbol in enumerate(ordered)]
    mol.basis = {symbol: basis.shells(level.basis, symbol) for symbol in ordered}
    mol.build(dump_input=False, parse_arg=False)
    # Given the name, PySCF picks the usual fitting basis for whoever takes the molecule further.
    mol.basis = level.basis
    tables = np.zeros((3, len(NUMBERS) + 1), int)
    sizes = np.diff(mol.aoslice_by_atom()[:, 2:]).ravel()
    tables[:, [NUMBERS[symbol] for symbol in ordered]] = range(mol.natm), sizes, mol.atom_charges()
    return _Elements(mol, *tables)


def molecule(structure: Structure, level: Level) -> gto.Mole:
    """The built, silent molecule, in ångström."""
    symbols = structure.elements
    elements = _elements(structure.species, level)
    template, positions = elements.mol, structure.positions
    kinds = elements.atom[structure.numbers]
    xyz = positions / lib.param.BOHR

    def table(rows: np.ndarray) -> np.ndarray:
        atoms, own_rows = np.nonzero(kinds[:, None] == rows[:, gto.ATOM_OF])
        rows = rows[own_rows]
        rows[:, gto.ATOM_OF] = atoms
        return np.asarray(rows)

    mol = template.copy(deep=False)
    mol.atom, mol._atom = (list(zip(symbols, rows.tolist(), strict=True)) for rows in (positions, xyz))
    mol._atm = template._atm[kinds]
    mol._atm[:, gto.PTR_COORD] = len(template._env) + 3 * np.arange(len(kinds))
    mol._env = np.concatenate([template._env, xyz.ravel()])
    mol._bas, mol._ecpbas = table(template._bas), table(template._ecpbas)
    mol.spin = int(mol._atm[:, gto.CHARGE_OF].sum()) % 2
    mol.magmom = [0] * len(kinds)
    return mol


def fitting_molecule(mol: gto.Mole, auxbasis: str) -> gto.Mole:
    """The same atoms, carrying the fitting basis."""
    if auxbasis == EVEN_TEMPERED:
        return df.make_auxmol(mol, df.aug_etb(mol))
    return df.make_auxmol(
        mol, {symbol: basis.shells(auxbasis, symbol) for symbol in sorted(set(mol.elements))}
    )


def atom_sizes(structure: Structure, level: Level) -> Ints:
    """[atoms]: the orbitals of each."""
    return _elements(structure.species, level).orbitals[structure.numbers]


def block_sizes(structure: Structure, level: Level) -> Ints:
    """[blocks]: the orbitals of each."""
    return np.add.reduceat(atom_sizes(structure, level), structure.first_atoms[:-1])


@lru_cache(maxsize=256)
def orbital_momenta(element: str, level: Level) -> tuple[int, ...]:
    mol = molecule(Structure([element], [0, 0, 0]), level)
    return tuple(int(mol.bas_angular(shell)) for shell in range(mol.nbas) for _ in range(mol.bas_nctr(shell)))


def n_orbitals(structure: Structure, level: Level) -> int:
    return int(atom_sizes(structure, level).sum())


def n_electrons(structure: Structure, level: Level) -> int:
    """The electrons that the matrices describe: those inside a core potential are not counted."""
    return int(_elements(structure.species, level).electrons[structure.numbers].sum())


def orbital_labels(structure: Structure, level: Level) -> list[str]:
    """Each orbital as PySCF's `ao_labels` names it, without the padding: `0 C 2px`."""
    names: dict[str, list[str]] = {}
    for _, symbol, shell, component in _elements(structure.species, level).mol.ao_labels(fmt=False):
        names.setdefault(symbol, []).append(f"{symbol} {shell}{component}")
    return [f"{atom} {name}" for atom, symbol in enumerate(structure.elements) for name in names[symbol]]
