"""Molecular-orbital integrals, laid out for the amplitude equations.

Indices i to l are occupied, a to d virtual, and p to s either. In (pq|rs), p and r create electrons and
q and s destroy them. Real integrals do not care, but the 2-RDM is the derivative by them and does.
"""

from typing import NamedTuple

import numpy as np
from pyscf import ao2mo, lib

from polyrdm.reference.ccsd.adjoint import Edge, Tensor
from polyrdm.reference.ccsd.symmetry import Sectors
from polyrdm.types import Floats, Ints

SINGLE = np.float32
_ROWS_AT_ONCE = 32


def transformed(repulsion: Floats, orbitals: Floats) -> np.ndarray:
    """PySCF's packed (pq|rs), which is used up, in the `orbitals` [m, k], as [p >= q, r >= s]."""
    repulsion = ao2mo.restore(4, repulsion, len(orbitals))
    count = orbitals.shape[1] * (orbitals.shape[1] + 1) // 2
    packed = np.empty((count, count), SINGLE)
    for source, target in ((repulsion, repulsion[:, :count]), (repulsion.T[:count], packed)):
        for start in range(0, len(source), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            target[rows] = lib.pack_tril(orbitals.T @ lib.unpack_tril(source[rows].copy()) @ orbitals)
    return packed


class Integrals:
    """The Fock matrix [p, q] and the repulsion of the active orbitals, the first `occupied` of them filled.

    `packed` is (pq|rs) as [p >= q, r >= s]. All blocks but the ladder's are cut from `source`, the node of
    (kq|rs) as [k, q, r, s], so their gradients gather there.
    """

    def __init__(self, fock: Floats, packed: np.ndarray, irreps: Ints, occupied: int) -> None:
        size = len(fock)
        self.o, self.v, all_ = slice(occupied), slice(occupied, size), slice(None)
        self.occupied, self.virtual = occupied, size - occupied
        self.fock = Tensor(fock.astype(SINGLE))
        levels = self.fock.value.diagonal()
        self.gaps = levels[self.v] - levels[self.o, None]
        """The orbital energy differences, [i, a]."""
        self.ladder = Ladder(packed, irreps, occupied)
        self.sectors = Sectors(irreps, occupied)

        pairs = _pair_numbers(size)
        g = Tensor(np.empty((occupied, size, size, size), SINGLE))
        for k in range(occupied):
            g.value[k] = packed[pairs[k]].take(pairs, axis=1)
        self.source = g.node
        self.direct = g[all_, self.v].transpose(3, 2, 0, 1).contiguous()
        """(kc|pq) as [q, p, k, c]."""
        self.crossed = g[all_, all_, all_, self.v].transpose(1, 2, 0, 3).contiguous()
        """(kq|pc) as [q, p, k, c]."""
        self.driver = g.transpose(2, 0, 3, 1).contiguous()
        """(pr|qj) as [r, j, p, q]."""
        self.ovov = g[all_, self.v, self.o, self.v].contiguous()
        """(kc|ld) as [k, c, l, d]."""
        self.exchanged = self.ovov.transpose(0, 3, 2, 1).contiguous()
        """(kd|lc) as [k, c, l, d]."""
        self.antisymmetrised = 2 * self.ovov - self.exchanged
        """2 (kc|ld) - (kd|lc) as [k, c, l, d]."""


class _Pairs(NamedTuple):
    """The pairs of some orbitals, `first` >= `second`, whose product is of one irrep."""

    orbitals: int
    first: Ints
    second: Ints

    @classmethod
    def of(cls, irreps: Ints, irrep: int) -> _Pairs:
        return cls(len(irreps), *np.nonzero(np.tril(irreps[:, None] ^ irreps == irrep)))

    def folded(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From [any, orbitals, orbitals], twice the even and the odd part, each [any, pairs]."""
        rows = rows.reshape(len(rows), self.orbitals**2)
        lower = rows.take(self.first * self.orbitals + self.second, axis=1)
        upper = rows.take(self.second * self.orbitals + self.first, axis=1)
        return lower + upper, lower - upper


class Ladder:
    """The sum over c and d of (pc|qd) tau[i, j, c, d], the costliest term.

    Splitting it into parts even and odd in c and d needs only i >= j, c >= d and p >= q: a quarter of the
    work. Elements with i < j are left zero and those with i = j halved, for the caller to symmetrise.
    """

    def __init__(self, packed: np.ndarray, irreps: Ints, occupied: int) -> None:
        numbers = _pair_numbers(len(irreps))[:, occupied:]
        self._sectors = []
        for irrep in np.unique(irreps[:occupied, None] ^ irreps[:occupied]):
            ij, cd, pq = (_Pairs.of(some, irrep) for some in (*np.split(irreps, [occupied]), irreps))
            even, odd = np.empty((2, len(pq.first), len(cd.first)), SINGLE)
            for p in range(len(irreps)):
                rows = np.flatnonzero(pq.first == p)
                block = packed[numbers[p]].take(numbers[pq.second[rows]], axis=1) / 2
                even[rows], odd[rows] = cd.folded(block.transpose(1, 0, 2))
            self._sectors.append((ij, cd, pq, even, odd))

    def __call__(self, tau: Tensor) -> Tensor:
        forward = [(ij, cd, pq, even.T, odd.T) for ij, cd, pq, even, odd in self._sectors]
        back = [(ij, pq, cd, even, odd) for ij, cd, pq, even, odd in self._sectors]
        return Tensor(_pair_product(tau.value, forward), Edge(tau.node, lambda bar: _pair_product(bar, back)))


def _pair_product(
    x: np.ndarray, sectors: list[tuple[_Pairs, _Pairs, _Pairs, np.ndarray, np.ndarray]]
) -> np.ndarray:
    size = sectors[0][2].orbitals
    result = np.zeros((len(x), len(x), size, size), SINGLE)
    for (_, i, j), inner, (_, p, q), even, odd in sectors:
        plus, minus = inner.folded(x[i, j] / (1 + (i == j)).astype(SINGLE)[:, None, None])
        plus /= (1 + (inner.first == inner.second)).astype(SINGLE)
        plus, minus = plus @ even, minus @ odd
        rows = np.zeros((len(i), size * size), SINGLE)
        rows[:, q * size + p], rows[:, p * size + q] = plus - minus, plus + minus
        result[i, j] = rows.reshape(-1, size, size)
    return result


def _pair_numbers(size: int) -> np.ndarray:
    """[p, q]: where the pair lies in a packed lower triangle."""
    return np.asarray(lib.square_mat_in_trilu_indices(size))
