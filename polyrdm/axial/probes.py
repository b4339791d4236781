"""The few directions in a cumulant's block that its energy depends on, which compression must keep."""

import numpy as np

from polyrdm.axial.sources import Instances
from polyrdm.axial.symmetry import Symmetry
from polyrdm.level import Level
from polyrdm.level.molecule import molecule
from polyrdm.types import Floats

_STRETCH = 1.05
_FAR_REPULSION = 0.1
"""Hartree. The sum rule moves a block's excess of pairs to far ones, where it costs about this."""
_WEAKEST = 0.01
"""Hartree."""


def energy_probes(instances: Instances, level: Level, symmetry: Symmetry) -> Floats:
    """[any, elements], orthonormal, in the type's orientation.

    They span the exact (pq|rs) and S[pq] S[rs], at nominal distances and with each of the block's gaps wider.
    """
    source, (place, operation, _, axes) = instances.members[0]
    chain, sites = source.chain.window(min(place), max(place) + 1), np.subtract(place, min(place))
    starts, found = np.cumsum([0, *(symmetry.sizes[name] for name in chain.sequence)]), []
    for site in np.unique(sites):
        stretched = np.where(np.arange(1, len(chain)) == site, _STRETCH, 1) * chain.nominal
        mol = molecule(chain.at(stretched), level)
        shells = np.searchsorted(mol.ao_loc, np.column_stack([starts[sites], starts[sites + 1]])).ravel()
        pairs = (mol.intor("int1e_ovlp", shls_slice=half) for half in np.split(shells, 2))
        found += [mol.intor("int2e", shls_slice=shells), _FAR_REPULSION * np.multiply.outer(*pairs)]
    turned = symmetry.turn(np.array(found), operation, [chain.sequence[site] for site in sites])
    flat = turned.transpose(0, *np.add(axes, 1)).reshape(len(found), -1)
    _, sizes, directions = np.linalg.svd(flat, full_matrices=False)
    return directions[sizes > _WEAKEST]
