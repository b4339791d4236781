"""The overlap matrix S of a chain, in linear time.

Blocks are rigid, so the overlap of two depends only on the distance between their planes. It is
interpolated, to 1e-11, from PySCF's values at a few such distances.
"""

from functools import cache, lru_cache

import numpy as np
from numpy.polynomial import chebyshev
from pyscf import lib

from polyrdm.chain import Chain
from polyrdm.family import Family
from polyrdm.level import Level
from polyrdm.level.molecule import block_sizes, molecule
from polyrdm.sparse import BlockSparse, matrix_band
from polyrdm.types import Floats

_INTERVAL = 0.5
"""Ångström of plane distance that one Chebyshev series covers."""
_DEGREE = 12
_NEGLIGIBLE = 1e-11


def overlap(chain: Chain, level: Level) -> BlockSparse:
    """S in the atomic-orbital basis, without the blocks that vanish. The chain may be an uncapped window."""
    series = _series(chain.family, level)
    planes = np.concatenate([[0.0], np.cumsum(chain.distances)])
    reach = int((np.searchsorted(planes, planes + series.cutoff) - np.arange(len(chain))).max()) - 1
    layout = matrix_band(tuple(block_sizes(chain, level).tolist()), reach)

    left, right = layout.places.T
    intervals, fractions = np.divmod((planes[right] - planes[left]) / _INTERVAL, 1)
    polynomials = np.cos(np.arccos(2 * fractions - 1)[:, None] * np.arange(_DEGREE + 1))
    values, offsets, names = np.empty(layout.offsets[-1]), layout.offsets.tolist(), chain.sequence
    for number, ((a, b), interval) in enumerate(zip(layout.index, intervals.tolist(), strict=True)):
        block = values[offsets[number] : offsets[number + 1]]
        if a == b:
            block[:] = series.own(names[a])
        else:
            np.dot(polynomials[number], series.between(names[a], names[b], interval), out=block)
    return BlockSparse(layout, values)


def trace(rdm1: BlockSparse, overlap: BlockSparse) -> float:
    """Tr(DS) over the blocks that `rdm1` stores."""
    ours, theirs = rdm1.layout, overlap.layout
    here, there, copies = ours.offsets.tolist(), theirs.offsets.tolist(), ours.copies.tolist()
    return float(
        sum(
            copies[i] * rdm1.values[here[i] : here[i + 1]].dot(overlap.values[there[j] : there[j + 1]])
            for place, j in theirs.index.items()
            if (i := ours.index.get(place)) is not None
        )
    )


class _Series:
    """The overlaps of one family's blocks in one basis, each tabulated when first needed."""

    def __init__(self, family: Family, level: Level) -> None:
        self._family, self._level = family, level
        self.own, self.between = cache(self._own), cache(self._between)
        mols = [molecule(Chain(family, (name,), np.empty(0)), level) for name in family.blocks]
        exponent = min(mol.bas_exp(shell).min() for mol in mols for shell in range(mol.nbas))
        thickness = np.ptp(np.concatenate([family.coordinates(name)[:, 2] for name in family.blocks]))
        self.cutoff = float(thickness + lib.param.BOHR * np.sqrt(-2 * np.log(_NEGLIGIBLE) / exponent))

    def _own(self, name: str) -> Floats:
        """[elements]"""
        return np.ravel(molecule(Chain(self._family, (name,), np.empty(0)), self._level).intor("int1e_ovlp"))

    def _between(self, left: str, right: str, interval: float) -> Floats:
        """[degree + 1, elements]: Chebyshev coefficients over one interval."""
        nodes = chebyshev.chebpts1(_DEGREE + 1)
        # One molecule holds the left block and a copy of the right block at every node.
        steps = np.diff(_INTERVAL * (interval + (nodes + 1) / 2), prepend=0)
        mol = molecule(Chain(self._family, (left, *[right] * len(nodes)), steps), self._level)
        split = int(mol.aoslice_by_atom()[len(self._family.blocks[left]), 0])
        strip = mol.intor("int1e_ovlp", shls_slice=(0, split, split, mol.nbas))
        blocks = strip.reshape(len(strip), len(nodes), -1).transpose(1, 0, 2).reshape(len(nodes), -1)
        return np.asarray(np.linalg.solve(chebyshev.chebvander(nodes, _DEGREE), blocks))


@lru_cache(maxsize=16)
def _series(family: Family, level: Level) -> _Series:
    return _Series(family, level)
