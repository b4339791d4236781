"""Molecular-orbital integrals, laid out for the amplitude equations.

Indices i to l are occupied, a to d virtual, and p to s either. In (pq|rs), p and r create electrons and
q and s destroy them. Real integrals do not care, but the 2-RDM is the derivative by them and does.
"""

import numpy as np
from pyscf import lib

from polyrdm.reference.ccsd.adjoint import Edge, Tensor
from polyrdm.types import Floats

SINGLE = np.float32


class Integrals:
    """The Fock matrix [p, q] and the repulsion of the active orbitals, the first `occupied` of them filled.

    `packed` is (pq|rs) as [p >= q, r >= s]. All blocks but the ladder's are cut from `source`, the node of
    (kq|rs) as [k, q, r, s], so their gradients gather there.
    """

    def __init__(self, fock: Floats, packed: np.ndarray, occupied: int) -> None:
        size = len(fock)
        self.o, self.v, all_ = slice(occupied), slice(occupied, size), slice(None)
        self.occupied, self.virtual = occupied, size - occupied
        self.fock = Tensor(fock.astype(SINGLE))
        self.ladder = Ladder(packed, occupied, size)

        pairs = _pair_numbers(size)
        g = Tensor(np.stack([packed[pairs[k]].take(pairs, axis=1) for k in range(occupied)]))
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


class Ladder:
    """The sum over c and d of (pc|qd) tau[i, j, c, d], the costliest term.

    Splitting it into parts even and odd in c and d needs only i >= j, c >= d and p >= q: a quarter of the
    work. Elements with i < j are left zero and those with i = j halved, for the caller to symmetrise.
    """

    def __init__(self, packed: np.ndarray, occupied: int, size: int) -> None:
        self._size, self._virtual = size, size - occupied
        pairs = _pair_numbers(size)[:, occupied:]
        c, d = np.tril_indices(self._virtual)
        self._even, self._odd = np.empty((2, len(packed), len(c)), SINGLE)
        for p in range(size):
            rows = slice(p * (p + 1) // 2, (p + 1) * (p + 2) // 2)
            block = packed[pairs[p]].take(pairs[: p + 1], axis=1).transpose(1, 0, 2).reshape(p + 1, -1)
            cd, dc = block.take(c * self._virtual + d, axis=1), block.take(d * self._virtual + c, axis=1)
            self._even[rows], self._odd[rows] = (cd + dc) / 2, (cd - dc) / 2

    def __call__(self, tau: Tensor) -> Tensor:
        even, odd, virtual = self._even, self._odd, self._virtual
        return Tensor(
            _pair_product(tau.value, even.T, odd.T, self._size),
            Edge(tau.node, lambda bar: _pair_product(bar, even, odd, virtual)),
        )


def _pair_product(x: np.ndarray, even: np.ndarray, odd: np.ndarray, size: int) -> np.ndarray:
    occupied, _, inner, _ = x.shape
    i, j = np.tril_indices(occupied)
    c, d = np.tril_indices(inner)
    rows = x[i, j].reshape(len(i), -1)
    rows[i == j] /= 2
    cd, dc = rows.take(c * inner + d, axis=1), rows.take(d * inner + c, axis=1)
    plus = (cd + dc) * np.where(c == d, 0.5, 1).astype(SINGLE)
    plus, minus = plus @ even, (cd - dc) @ odd

    result = np.zeros((occupied, occupied, size, size), SINGLE)
    pairs = _pair_numbers(size)
    signs = np.sign(np.subtract.outer(range(size), range(size))).astype(SINGLE)
    for first in range(occupied):
        own = i == first
        result[first, : first + 1] = plus[own].take(pairs, axis=1) + signs * minus[own].take(pairs, axis=1)
    return result


def _pair_numbers(size: int) -> np.ndarray:
    """[p, q]: where the pair lies in a packed lower triangle."""
    return np.asarray(lib.square_mat_in_trilu_indices(size))
