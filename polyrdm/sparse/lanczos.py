"""Where a large symmetric matrix has its eigenvalues, from its products with a few random vectors."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import eigh_tridiagonal

from polyrdm.types import Floats

_STEPS, _DEVIATIONS = 30, 7


def tridiagonalised(
    apply: Callable[[np.ndarray], np.ndarray], probes: np.ndarray, steps: int
) -> tuple[Floats, Floats, Floats]:
    """Lanczos's steps on each of `probes` [rows, count]. `apply` sees each of its unit vectors in turn.

    Returns Gauss's nodes [count, steps], their vectors in terms of those [count, steps, nodes], and each
    probe's part along each of them [count, nodes].
    """
    sizes = np.sqrt(np.einsum("rp,rp->p", probes, probes))
    before, current, length, terms = 0 * probes, probes / sizes, 0 * sizes, []
    for _ in range(steps):
        image = apply(current) - length * before
        image -= (along := np.einsum("rp,rp->p", image, current)) * current
        length = np.sqrt(np.einsum("rp,rp->p", image, image))
        before, current = current, image / length
        terms.append((along, length))
    found = [eigh_tridiagonal(along, across[:-1]) for along, across in np.array(terms, float).T]
    nodes, vectors = map(np.array, zip(*found, strict=True))
    return nodes, vectors, sizes[:, None] * vectors[:, 0]


def level_counts(
    apply: Callable[[np.ndarray], np.ndarray], probes: np.ndarray, filled: int
) -> tuple[float, float, float, float]:
    """Below all eigenvalues; at most the last of the `filled` lowest; at least the next; above all.

    Gauss's weights bound a probe's count of the eigenvalues below a value (Chebyshev, Markov and Stieltjes).
    """
    nodes, _, parts = tridiagonalised(apply, probes, _STEPS)
    margin, spare = _DEVIATIONS * np.sqrt(2 * filled / len(nodes)), 0.01 * np.ptp(nodes)
    values = np.linspace(nodes.min() - spare, nodes.max() + spare, 2000)
    sums, passed = (
        np.pad((parts**2).cumsum(axis=1), ((0, 0), (1, 0))),
        (nodes[:, :, None] < values).sum(axis=1),
    )
    least, most = (
        np.take_along_axis(sums, (passed + more).clip(0, _STEPS), 1).mean(axis=0) for more in (-1, 1)
    )
    return (
        values[0],
        max(values[most < filled - margin], default=values[0]),
        min(values[least > filled + margin], default=values[-1]),
        values[-1],
    )
