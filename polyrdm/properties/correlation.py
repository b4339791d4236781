"""What only a 2-RDM tells: where the correlation energy lies, and how electrons avoid a point."""

from collections import defaultdict
from itertools import product
from typing import Any

import numpy as np

from polyrdm.properties.energy import with_dropped_blocks
from polyrdm.reference.energy import cumulant_energies
from polyrdm.reference.mean_field import mean_field
from polyrdm.result import Result
from polyrdm.sparse import images
from polyrdm.types import Floats

_NEGLIGIBLE = 1e-9
"""The product of two orbitals at a point."""


def correlation(result: Result) -> dict[str, Any]:
    """The cumulant's energy in hartree. Each electron's orbital product is shared by its two blocks."""
    assert result.cumulant is not None
    field = mean_field(result.molecule(), result.level)
    uncorrelated = field.exact(result.rdm1.dense())[0]
    pairs, blocks = defaultdict[tuple[int, int], float](float), np.zeros(len(result.cumulant.layout.sizes))
    for place, energy in cumulant_energies(field, result.cumulant):
        for first, second in product(place[:2], place[2:]):
            pairs[min(first, second), max(first, second)] += energy / 4
        np.add.at(blocks, list(place), energy / 4)
    by_pair = [[*pair, energy] for pair, energy in sorted(pairs.items())]
    stored = uncorrelated + float(blocks.sum())
    total = with_dropped_blocks(result, stored)
    parts = {"by_block": blocks.tolist(), "by_pair": by_pair, "beyond_range": total - stored}
    return {"energy": total, "correlation": {"energy": total - uncorrelated, **parts}}


def hole(result: Result, orbitals: Floats) -> tuple[Floats, Floats]:
    """How the density changes when an electron is known to be where the `orbitals` [m] have these values.

    Returns D's part and the cumulant's, each as a density matrix [m, m]. Together they hold -1 electron.
    """
    assert result.cumulant is not None
    layout, reach = result.cumulant.layout, result.rdm1.dense() @ orbitals
    sizes, part = np.maximum.reduceat(abs(orbitals), layout.starts[:-1]), np.zeros((len(orbitals),) * 2)
    for stored in layout.index:
        for place in images(stored):
            if sizes[place[0]] * sizes[place[1]] > _NEGLIGIBLE:
                p, q, r, s = layout.slices(place)
                part[r, s] += np.tensordot(np.outer(orbitals[p], orbitals[q]), result.cumulant.block(place))
    density = orbitals @ reach
    return -np.outer(reach, reach) / (2 * density), part / density
