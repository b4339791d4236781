"""The projector onto the lowest solutions of F C = S C e: by diagonalising, or by products of tiles."""

from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np
from scipy import linalg

from polyrdm.sparse.aside import set_aside
from polyrdm.sparse.expansion import root_of_projector
from polyrdm.sparse.inverse_factor import inverse_factor
from polyrdm.sparse.levels import Side
from polyrdm.sparse.natural_orbitals import DEPENDENT
from polyrdm.sparse.pencil import Pencil
from polyrdm.sparse.products import applied, product
from polyrdm.sparse.tile_kernels import Factor
from polyrdm.sparse.tiles import Tiles
from polyrdm.types import Floats, Ints

NEGLIGIBLE = 3e-4
"""The norm of a tile of the projector that may be dropped. All other thresholds follow from it."""
_DROPPED = 6
"""The squared error of D for each tile that it stores, in units of that threshold squared, as measured."""


class Projection(NamedTuple):
    """`rdm1` is twice the projector, and `squares` about the squared norm of what was dropped."""

    rdm1: Tiles
    gap: float
    squares: float
    sides: tuple[Side, Side] | None = None


def diagonalised(fock: Floats, overlap: Floats, filled: int) -> Projection:
    """As one tile. Functions that others all but repeat are left out."""
    factor, pivots, rank, _ = linalg.lapack.dpstrf(overlap, tol=DEPENDENT, lower=True)
    kept, factor = pivots[:rank] - 1, np.asfortranarray(factor[:rank, :rank])
    part = fock.take(kept, 0).take(kept, 1)
    reduced = linalg.lapack.dsygst(part.T, factor, lower=True, overwrite_a=True)[0]
    levels, vectors = np.linalg.eigh(reduced)  # SciPy's holds the GIL.
    orbitals, rdm1 = np.zeros((len(fock), filled), order="F"), Tiles.zeros(np.ones((1, 1), bool), len(fock))
    orbitals[kept] = linalg.solve_triangular(
        factor, vectors[:, :filled], lower=True, trans="T", check_finite=False
    )
    linalg.blas.dgemm(2.0, orbitals, orbitals, trans_b=True, c=rdm1.values[1].T, overwrite_c=True)
    return Projection(rdm1, float(levels[filled] - levels[filled - 1]), 0.0)


def expanded(
    fock: Factor, overlap: Factor, filled: int, pool: Executor, groups: Ints | None = None
) -> Projection:
    """In the orthonormal basis of an inverse Cholesky factor. The rows' `groups` ask for its `sides`."""
    pencil = Pencil(fock, overlap, factor := inverse_factor(overlap, NEGLIGIBLE, pool), pool)
    reduced = [product([factor, fock, factor.transposed], NEGLIGIBLE / 5, pool, symmetric=True)]
    kept, sides = reduced * (groups is not None), None
    with set_aside(fock.values, overlap.values, factor.values):
        root, near_gap = root_of_projector(reduced, filled, NEGLIGIBLE, pool)
    below = applied(applied(near_gap, root, 0, pool), root, 0, pool)
    above = (rest := near_gap - below) - applied(rest, root, 0, pool)
    homo, lumo = pencil.ritz(below)[0][-1], pencil.ritz(above)[0][0]
    if groups is not None:
        sides = (
            pencil.side(kept[0], root, homo - 0.3, True, groups),
            pencil.side(kept.pop(), root, lumo + 0.5, False, groups),
        )
        homo, lumo = (side.energies[0] for side in sides)
    # As a square, D is spared errors among the empty levels, which the factor would magnify most.
    with set_aside(fock.values, overlap.values):
        half = product([root, factor], NEGLIGIBLE, pool)
        del root, factor, pencil
        rdm1 = product([half.transposed, half], NEGLIGIBLE, pool, symmetric=True, scale=2)
        del half
    squares = _DROPPED * NEGLIGIBLE**2 * len(rdm1.values)
    return Projection(Tiles(rdm1.values, rdm1.slots), float(lumo - homo), squares, sides)
