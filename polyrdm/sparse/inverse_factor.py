"""An orthonormal basis whose functions stay local."""

from concurrent.futures import Executor

import numpy as np
from scipy.linalg import lapack

from polyrdm.errors import CalculationError
from polyrdm.sparse.products import Builder, row_of, strip_of, times
from polyrdm.sparse.tile_kernels import SIDE, Factor, Strip


def inverse_factor(overlap: Factor, negligible: float, pool: Executor) -> Factor:
    """A lower triangular L with L S Lᵀ = 1, by Gram and Schmidt's way, a strip at a time."""
    builder, turned = Builder(overlap, symmetric=False), np.zeros_like(overlap.slots)
    unit = np.eye(SIDE, dtype=np.float32)[None]
    for row in range(len(overlap.slots)):
        along = times(
            row_of(overlap, row, scale=-1), builder.matrix._replace(slots=turned), row, negligible / 3, pool
        )
        earlier = times(along, builder.matrix, row, negligible / 3, pool)
        strip = strip_of(np.concatenate([earlier.values, unit]), np.append(earlier.columns, row))
        # From the strip as it stands, so that what was dropped cannot make this indefinite.
        image = times(strip, overlap, row + 1, negligible / 10, pool)
        _, mine, theirs = np.intersect1d(strip.columns, image.columns, return_indices=True)
        gram = strip.values[mine].reshape(-1, SIDE).T @ image.values[theirs].reshape(-1, SIDE)
        factor, fault = lapack.dpotrf(gram, lower=True)
        if fault:
            raise CalculationError("the basis is too near to dependent for a structure of this size")
        strip = strip_of(
            strip.values @ lapack.dtrtri(factor, lower=True)[0].T.astype(np.float32), strip.columns
        )
        kept = np.linalg.norm(strip.norms, axis=(1, 2)) > negligible
        builder.add(row, Strip(*(part[kept] for part in strip)))
        turned[:, row] = -builder.matrix.slots[row]
    return builder.finished()
