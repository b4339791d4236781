"""The CCSD energy and residuals, with the singles absorbed into the integrals.

This is the T1-transformed form of Koch and co-workers (Chem. Phys. Lett. 228, 233, 1994). Doubles are
t[i, a, j, b], for i to a and j to b; as a matrix over (ia) and (jb) they are symmetric.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from polyrdm.reference.ccsd.adjoint import Edge, Node, Tensor, einsum, transform, vdot
from polyrdm.reference.ccsd.integrals import SINGLE, Integrals
from polyrdm.reference.ccsd.symmetry import Sectors

ALL = slice(None)


@dataclass(frozen=True)
class Equations:
    """`singles` [i, a] and `doubles` [i, a, j, b] vanish at the solution.

    The rest gives the derivative by the ladder's integrals, which is too large to form: `ladder` is the
    node of their product [i, j, p, q] with `tau` [i, j, c, d].
    """

    energy: Tensor
    singles: Tensor
    doubles: Tensor
    ladder: Node
    tau: np.ndarray


def equations(g: Integrals, t1: Tensor, t2: Tensor) -> Equations:
    o, v = g.o, g.v
    identity = np.eye(g.occupied + g.virtual, dtype=SINGLE)
    filled, empty = Tensor(identity[o]), Tensor(identity[v])
    hole = filled + transform(empty.transpose(1, 0), t1, 1)
    particle = empty - einsum("ka,kp->ap", t1, filled)

    swapped = t2.transpose(0, 3, 2, 1).contiguous()
    u = 2 * t2 - swapped
    fock = g.fock + 2 * einsum("qpkc,kc->pq", g.direct, t1) - einsum("qpkc,kc->pq", g.crossed, t1)
    direct, crossed = transform(hole, g.direct, 0), transform(hole, g.crossed, 0)

    # The part of the singles that is still to be turned from any orbital p into a virtual.
    undressed = transform(hole, fock, 1).transpose(1, 0) + einsum("idkc,dpkc->ip", u, g.direct[v])
    singles = transform(particle, undressed, 1) + einsum("iakc,kc->ia", u, fock[o, v])
    singles -= einsum("kalc,iklc->ia", u, direct[ALL, o])

    tau = (t2.transpose(0, 2, 1, 3).contiguous() + einsum("ic,jd->ijcd", t1, t1)).contiguous()
    ladder = g.ladder(tau)
    pairs = ladder + transform(hole - 0.5 * filled, g.driver, 0)
    ladders = transform(particle, transform(particle, pairs, 3), 2)
    ladders += einsum("ijkl,kalb->ijab", pairs[ALL, ALL, o, o], t2)

    virtual_fock = transform(particle, fock[ALL, v], 0) - einsum("kbld,kcld->bc", u, g.ovov)
    occupied_fock = einsum("jq,kq->jk", hole, fock[o]) + einsum("jdlc,kdlc->jk", u, g.ovov)
    dressings = transform(virtual_fock, t2, 3) - transform(occupied_fock, t2, 0)

    direct, crossed = transform(particle, direct, 1), transform(particle, crossed, 1)
    exchange = _ring(g.sectors, crossed, swapped, g.exchanged, -1)
    coulomb = _ring(g.sectors, 2 * direct - crossed, u, g.antisymmetrised, 1)
    half = 0.5 * (coulomb - exchange) - exchange.transpose(0, 3, 2, 1) + dressings
    half += ladders.transpose(0, 2, 1, 3)

    energy = vdot(2 * g.fock[o, v] + einsum("iajb,jb->ia", g.antisymmetrised, t1), t1)
    energy += vdot(g.antisymmetrised, t2)
    return Equations(energy, singles, symmetrised(half), ladder.node, tau.value)


def symmetrised(x: Tensor) -> Tensor:
    """x[i, a, j, b] + x[j, b, i, a]."""
    return x + x.transpose(2, 3, 0, 1)


def _ring(sectors: Sectors, field: Tensor, doubles: Tensor, repulsion: Tensor, sign: int) -> Tensor:
    """(W + sign T G / 2) T, as matrices over (ia).

    T, G and the result's gradient are symmetric, and the gradient by T is symmetrised later.
    So both factors T are differentiated with one product.
    """
    ts, products, screened = sectors.split(doubles.value), [], []
    for w, t, g in zip(sectors.split(field.value), ts, sectors.split(repulsion.value), strict=True):
        screening = t @ g
        screening *= sign / 2
        screened.append(w + screening)
        products.append(screened[-1] @ t)
        screened[-1] += screening

    def edge(source: Tensor, pull: Callable[..., np.ndarray], factors: list[np.ndarray]) -> Edge:
        return Edge(
            source.node, lambda bar: sectors.join(list(map(pull, sectors.split(bar), factors, strict=True)))
        )

    return Tensor(
        sectors.join(products),
        edge(field, np.matmul, ts),
        edge(doubles, lambda bar, w: w.T @ bar, screened),
        edge(repulsion, lambda bar, t: sign / 2 * (t @ bar @ t), ts),
    )
