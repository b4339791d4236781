"""The kernel that multiplies tiles, against the most that one core can do."""

import numpy as np

from benchmarks.report import row
from benchmarks.speed.timing import median
from polyrdm.sparse.compiled import compiled
from polyrdm.sparse.lanes import LANES, aligned, rows_of
from polyrdm.sparse.products import measured, product
from polyrdm.sparse.tile_kernels import SIDE
from polyrdm.sparse.tiles import Tiles
from polyrdm.threads import AtOnce

STEPS, TILES = 10**7, 16


@compiled
def _multiply_and_add(vectors):
    """In registers alone."""
    own = rows_of(vectors)
    a, b, c, d, scale = own[0], own[1], own[2], own[3], vectors[4, 0]
    for _ in range(STEPS):
        a, b, c, d = a * scale + scale, b * scale + scale, c * scale + scale, d * scale + scale
    own[0], own[1], own[2], own[3] = a, b, c, d


def against_peak():
    vectors, values = aligned(5, LANES), aligned(TILES**2 + 1, SIDE, SIDE)
    vectors[:], values[:] = 0.5, np.random.default_rng(0).normal(size=values.shape)
    matrix = measured(Tiles(values, np.arange(1, len(values), dtype=np.int32).reshape(TILES, TILES)))
    peak = 8 * LANES * STEPS / median(lambda _: _multiply_and_add(vectors), range(9))
    ours = 2 * (TILES * SIDE) ** 3 / median(lambda _: product([matrix, matrix], 0, AtOnce()), range(41))
    rates = (f"{rate / 1e9:.0f} Gflop/s" for rate in (peak, ours))
    row("A product of full tiles, on one core", "its peak", *rates, f"{ours / peak:.0%}")
