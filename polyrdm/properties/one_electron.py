"""Properties of D and one-electron integrals, summed over overlapping windows of the chain in linear time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from pyscf import gto
from pyscf.data.nist import AU2DEBYE, BOHR

from polyrdm.chain import Chain
from polyrdm.cost import Cost
from polyrdm.level import Level
from polyrdm.molecule import chain_sizes, molecule
from polyrdm.overlap import overlap
from polyrdm.result import Result
from polyrdm.sparse import BlockSparse, Layout
from polyrdm.types import Floats, Ints

WEAKEST_BOND = 0.05


@dataclass(frozen=True)
class _Window:
    """A run of blocks that answers for its own `atoms`, with a margin that holds all that they overlap.

    `rdm1` and `overlap` are dense in the orbitals of `mol`, whose first atom is the chain's `first_atom`
    and whose frame begins `height` bohr along the chain.
    """

    mol: gto.Mole
    atoms: slice
    first_atom: int
    height: float
    rdm1: Floats
    overlap: Floats

    @property
    def starts(self) -> Ints:
        """[atoms + 1]: the first orbital of each atom of `mol`."""
        return np.append(self.mol.aoslice_by_atom()[:, 2], self.mol.nao)

    @property
    def orbitals(self) -> slice:
        return slice(*self.starts[[self.atoms.start, self.atoms.stop]])

    def charges(self, left: Floats, right: Floats) -> Floats:
        """[own atoms], if the populations of their orbitals are the diagonal of `left` `right`^T."""
        starts = self.starts[self.atoms]
        populations = np.add.reduceat((left * right).sum(axis=1), starts - starts[0])
        return np.asarray(self.mol.atom_charges()[self.atoms] - populations)

    def mulliken(self) -> Floats:
        return self.charges(self.rdm1[self.orbitals], self.overlap[self.orbitals])

    def lowdin(self) -> Floats:
        values, vectors = np.linalg.eigh(self.overlap)
        root = (vectors[self.orbitals] * np.sqrt(abs(values))) @ vectors.T
        return self.charges(root @ self.rdm1, root)


def charges(result: Result) -> dict[str, Any]:
    found = [(window.mulliken(), window.lowdin()) for window in _windows(result)]
    firsts = result.chain.first_atoms[:-1]
    return {
        "charges": {
            scheme: {"atoms": by_atom.tolist(), "blocks": np.add.reduceat(by_atom, firsts).tolist()}
            for scheme, by_atom in zip(("mulliken", "lowdin"), np.hstack(found), strict=True)
        }
    }


def bond_orders(result: Result) -> dict[str, Any]:
    """Mayer's: the sum of (DS)[pq] (DS)[qp] over p on one atom and q on the other."""
    bonds = []
    for window in _windows(result):
        own, starts, first = window.orbitals, window.starts, window.first_atom
        pairs = (window.rdm1[own] @ window.overlap) * (window.overlap[own] @ window.rdm1)
        by_atom = np.add.reduceat(pairs, starts[:-1], axis=1)
        orders = np.add.reduceat(by_atom, starts[window.atoms] - own.start)
        for i, j in np.argwhere(np.triu(orders, window.atoms.start + 1) >= WEAKEST_BOND).tolist():
            bonds.append([first + window.atoms.start + i, first + j, float(orders[i, j])])
    return {"bond_orders": bonds}


def dipole(result: Result) -> dict[str, Any]:
    """About the centre of nuclear charge, where an error in the electron count matters least."""
    whole = result.molecule()
    centre = np.average(whole.atom_coords(), axis=0, weights=whole.atom_charges())
    moment = np.zeros(3)
    for window in _windows(result):
        mol, own = window.mol, window.atoms
        origin, shells = centre - (0, 0, window.height), mol.aoslice_by_atom()[own, :2]
        with mol.with_common_origin(origin):
            positions = mol.intor("int1e_r", shls_slice=(shells[0, 0], shells[-1, 1], 0, mol.nbas))
        moment += mol.atom_charges()[own] @ (mol.atom_coords()[own] - origin)
        moment -= np.einsum("xpq,pq->x", positions, window.rdm1[window.orbitals])
    kind = "unrelaxed" if result.level.correlated else "variational"
    return {"dipole_debye": (moment * AU2DEBYE).tolist(), "dipole_kind": kind}


def window_cost(chain: Chain, level: Level) -> Cost:
    m = sum(chain_sizes(chain, level))
    window = min(m, 36 * m // len(chain))
    return Cost(3e-7 * m * window, 8 * m * window + 64 * window**2)


def root_cost(chain: Chain, level: Level) -> Cost:
    m = sum(chain_sizes(chain, level))
    return window_cost(chain, level) + Cost(6e-10 * m * min(m, 36 * m // len(chain)) ** 2)


def _windows(result: Result) -> Iterator[_Window]:
    chain, whole = result.chain, overlap(result.chain, result.level)
    margin = max(int(np.ptp(whole.layout.places, axis=1).max()), 1)
    firsts, planes = chain.first_atoms.tolist(), np.cumsum([0, *chain.distances]) / BOHR
    for begin in range(0, len(chain), 2 * margin):
        end = min(begin + 2 * margin, len(chain))
        start, stop = max(begin - margin, 0), min(end + margin, len(chain))
        yield _Window(
            molecule(chain.window(start, stop), result.level),
            slice(firsts[begin] - firsts[start], firsts[end] - firsts[start]),
            firsts[start],
            planes[start],
            dense_window(result.rdm1, start, stop),
            dense_window(whole, start, stop),
        )


def dense_window(matrix: BlockSparse, start: int, stop: int) -> Floats:
    """The part of a matrix that lies on blocks `start` to `stop - 1`."""
    layout = matrix.layout
    first, last = np.searchsorted(layout.places[:, 0], [start, stop])
    places, size = layout.places[first:last], layout.starts[stop] - layout.starts[start]
    rows = Layout(layout.sizes[start : places.max() + 1], places - start)
    return BlockSparse(rows, matrix.values[layout.offsets[first] : layout.offsets[last]]).dense()[
        :size, :size
    ]
