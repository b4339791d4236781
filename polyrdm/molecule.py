"""A chain as a PySCF molecule, and what can be counted without building one."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from pyscf import df, gto, lib

from polyrdm import basis
from polyrdm.chain import Chain
from polyrdm.family import Family
from polyrdm.level import EVEN_TEMPERED, Level
from polyrdm.structure import Structure


@dataclass(frozen=True)
class _Elements:
    """One atom of each element, built once: a chain's libcint tables are rows of its tables."""

    mol: gto.Mole
    number: dict[str, int]
    orbitals: dict[str, int]
    electrons: dict[str, int]


@lru_cache
def _build_elements(symbols: frozenset[str], level: Level) -> _Elements:
    ordered = sorted(symbols)
    potentials = {symbol: basis.core_potential(level.basis, symbol) for symbol in ordered}
    potentials = {symbol: potential for symbol, potential in potentials.items() if potential}
    mol = gto.Mole(verbose=0, spin=None, cart=level.cartesian, ecp=potentials)
    mol.atom = [(symbol, (0, 0, number)) for number, symbol in enumerate(ordered)]
    mol.basis = {symbol: basis.shells(level.basis, symbol) for symbol in ordered}
    mol.build(dump_input=False, parse_arg=False)
    # Given the name, PySCF picks the usual fitting basis for whoever takes the molecule further.
    mol.basis = level.basis
    sizes = np.diff(mol.aoslice_by_atom()[:, 2:]).ravel().tolist()
    return _Elements(
        mol,
        number={symbol: number for number, symbol in enumerate(ordered)},
        orbitals=dict(zip(ordered, sizes, strict=True)),
        electrons=dict(zip(ordered, mol.atom_charges().tolist(), strict=True)),
    )


def _elements(family: Family, level: Level) -> _Elements:
    return _build_elements(frozenset(atom[0] for atoms in family.blocks.values() for atom in atoms), level)


def molecule(structure: Structure, level: Level) -> gto.Mole:
    """The built, silent molecule, in ångström."""
    symbols = structure.elements
    elements = _build_elements(frozenset(symbols), level)
    template, positions = elements.mol, structure.positions
    kinds = np.array([elements.number[symbol] for symbol in symbols])
    xyz = positions / lib.param.BOHR

    def table(rows: np.ndarray) -> np.ndarray:
        atoms, own_rows = np.nonzero(kinds[:, None] == rows[:, gto.ATOM_OF])
        rows = rows[own_rows]
        rows[:, gto.ATOM_OF] = atoms
        return rows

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


def block_sizes(family: Family, level: Level) -> dict[str, int]:
    """The orbitals of each block."""
    orbitals = _elements(family, level).orbitals
    return {name: sum(orbitals[atom[0]] for atom in atoms) for name, atoms in family.blocks.items()}


def chain_sizes(chain: Chain, level: Level) -> list[int]:
    """The orbitals of each of a chain's blocks, in order."""
    sizes = block_sizes(chain.family, level)
    return [sizes[name] for name in chain.sequence]


def n_electrons(chain: Chain, level: Level) -> int:
    """The electrons that the matrices describe: those inside a core potential are not counted."""
    electrons = _elements(chain.family, level).electrons
    blocks = {name: sum(electrons[atom[0]] for atom in atoms) for name, atoms in chain.family.blocks.items()}
    return sum(blocks[name] for name in chain.sequence)


def orbital_labels(chain: Chain, level: Level) -> list[str]:
    """Each orbital as PySCF's `ao_labels` names it, without the padding: `0 C 2px`."""
    names: dict[str, list[str]] = {}
    for _, symbol, shell, component in _elements(chain.family, level).mol.ao_labels(fmt=False):
        names.setdefault(symbol, []).append(f"{symbol} {shell}{component}")
    return [f"{atom} {name}" for atom, symbol in enumerate(chain.elements) for name in names[symbol]]
