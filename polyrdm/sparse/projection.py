"""The projector onto the lowest solutions of F C = S C e: by diagonalising one tile, or by products of many.

The second way is Niklasson's trace-correcting expansion (Phys. Rev. B 66, 155115), in the orthonormal basis
of an inverse Cholesky factor.
"""

from collections import defaultdict
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, eigsh

from polyrdm.errors import CalculationError
from polyrdm.sparse.natural_orbitals import DEPENDENT
from polyrdm.sparse.tiles import Piece, Tiles
from polyrdm.types import Floats

NEGLIGIBLE = 2e-4
"""The norm of a tile of the projector that may be dropped. All other thresholds follow from it."""
_DROPPED = 5
"""The squared error of D for each of its tiles, in units of that threshold squared, as measured on coils."""
_USUAL_GAP, _WIDENING, _MOST_STEPS = 0.25, 1.24, 60


class Projection(NamedTuple):
    """`rdm1` is twice the projector. Of many tiles, `gap` is a lower bound, and `squares` about the squared
    norm of what was dropped."""

    rdm1: Tiles
    gap: float
    squares: float


def diagonalised(fock: Tiles, overlap: Tiles, filled: int) -> Projection:
    """Of one tile. Functions that others all but repeat are left out."""
    factor, pivots, rank, _ = linalg.lapack.dpstrf(overlap.values[1], tol=DEPENDENT, lower=True)
    kept, factor = pivots[:rank] - 1, np.asfortranarray(factor[:rank, :rank])
    reduced = linalg.lapack.dsygst(
        fock.values[1][np.ix_(kept, kept)].T, factor, lower=True, overwrite_a=True
    )[0]
    levels, vectors = linalg.eigh(reduced, driver="evd", overwrite_a=True, check_finite=False)
    orbitals = np.zeros((fock.side, filled), order="F")
    orbitals[kept] = linalg.solve_triangular(
        factor, vectors[:, :filled], lower=True, trans="T", check_finite=False
    )
    rdm1 = linalg.blas.dgemm(2.0, orbitals, orbitals, trans_b=True).T
    return Projection(fock.holding([(0, 0, rdm1)]), float(levels[filled] - levels[filled - 1]), 0.0)


def expanded(fock: Tiles, overlap: Tiles, filled: int, pool: Executor) -> Projection:
    """Of many tiles. Single precision is enough."""
    fine = NEGLIGIBLE / 10
    factor = _inverse_factor(overlap, fine)
    current = factor.transposed.times(fock.times(factor, fine, pool), fine, pool, symmetric=True)
    lowest, highest = _ends(current)
    current.values[:] *= -1 / (highest - lowest)
    current.values.reshape(len(current.values), -1)[current.slots.diagonal(), :: current.side + 1] += (
        highest / (highest - lowest)
    )
    squared: list[bool] = []
    changes: list[float] = []
    while not (len(changes) > 2 and changes[-3] < 0.2 and changes[-1] >= 4.5 * changes[-3] ** 2):
        if len(changes) == _MOST_STEPS:
            raise _no_gap()
        settled = changes and changes[-1] < 0.2
        squared.append(not squared[-1] if settled else current.trace() > filled)
        # An error counts against the gap between the two groups of eigenvalues, which each step widens.
        negligible = NEGLIGIBLE * min(3 * _USUAL_GAP / (highest - lowest) * _WIDENING ** len(changes), 1)
        terms = {} if squared[-1] else {"scale": -1, "plus": current, "share": 2}
        following = current.times(current, negligible, pool, True, **terms)  # type: ignore[arg-type]
        changes.append(
            float(
                np.sqrt(sum(np.square(old - new).sum(dtype=float) for old, new in current.pairs(following)))
            )
        )
        current = following
    if abs(current.trace() - filled) > 0.1:
        raise _no_gap()
    # As a square, it is spared errors among the empty levels, which the factor would magnify most.
    current = factor.times(current, NEGLIGIBLE, pool)
    rdm1 = current.times(current.transposed, NEGLIGIBLE, pool, symmetric=True, scale=2)
    return Projection(
        rdm1, (highest - lowest) * _widest_gap(squared, changes), _DROPPED * NEGLIGIBLE**2 * len(rdm1.values)
    )


def _no_gap() -> CalculationError:
    return CalculationError("the filled levels cannot be told from the empty ones: the gap is all but closed")


def _inverse_factor(overlap: Tiles, negligible: float) -> Tiles:
    """An upper triangular Z with Zᵀ S Z = 1, by Gram and Schmidt's way, a column of tiles at a time."""
    count, side, sizes = len(overlap.slots), overlap.side, overlap.norms
    by_row: list[list[tuple[int, np.ndarray, float]]] = [[] for _ in range(count)]
    by_column: list[list[tuple[int, np.ndarray, float]]] = [[] for _ in range(count)]
    unit = np.eye(side, dtype=overlap.values.dtype)

    def tile(row: int, column: int) -> np.ndarray:
        return np.asarray(overlap.values[overlap.slots[row, column]])

    for j in range(count):
        overlaps, column = (defaultdict[int, np.ndarray](lambda: 0 * unit) for _ in range(2))
        for k in np.flatnonzero(sizes[j, :j]).tolist():
            for i, values, size in by_row[k]:
                if size * sizes[k, j] > negligible / 10:
                    overlaps[i] += values.T @ tile(k, j)
        for i, along in overlaps.items():
            length = np.linalg.norm(along)
            for k, values, size in by_column[i]:
                if size * length > negligible / 10:
                    column[k] -= values @ along
        column[j] = unit
        lengths = {k: float(np.linalg.norm(values)) for k, values in column.items()}
        # From the column as it stands, so that what was dropped cannot make this indefinite.
        gram = sum(
            column[i].T
            @ sum(
                (
                    tile(i, k) @ column[k]
                    for k in column
                    if lengths[i] * sizes[i, k] * lengths[k] > negligible / 10
                ),
                0 * unit,
            )
            for i in column
        )
        scaling = np.linalg.inv(np.linalg.cholesky(np.asarray(gram, float))).T.astype(unit.dtype)
        for k, values in column.items():
            if (size := float(np.linalg.norm(values := values @ scaling))) > negligible:
                by_row[k].append((j, values, size))
                by_column[j].append((k, values, size))
    pieces: list[Piece] = [(k, j, values) for j, own in enumerate(by_column) for k, values, _ in own]
    return overlap.holding(pieces)


def _ends(matrix: Tiles) -> tuple[float, float]:
    """A little beyond the lowest and the highest eigenvalue."""
    operator = LinearOperator((len(matrix.tile),) * 2, matrix.apply, dtype=float)
    start = np.random.default_rng(0).normal(size=len(matrix.tile))
    lowest, highest = sorted(
        eigsh(operator, 2, which="BE", tol=0.02, ncv=16, v0=start, return_eigenvectors=False)
    )
    return float(lowest - 0.04 * (highest - lowest)), float(highest + 0.04 * (highest - lowest))


def _widest_gap(squared: list[bool], changes: list[float]) -> float:
    """In the first matrix. A step that changes little shows that no eigenvalue lay near a half before it."""
    low, high = 1.0, 0.0
    for step, change in enumerate(changes):
        if change < 0.25:
            ends: Floats = 0.5 + np.array([-1, 1]) * np.sqrt(0.25 - change)
            for was_squared in reversed(squared[:step]):
                ends = np.sqrt(ends) if was_squared else 1 - np.sqrt(1 - ends)
            low, high = min(low, ends[0]), max(high, ends[1])
    return float(max(high - low, 0))
