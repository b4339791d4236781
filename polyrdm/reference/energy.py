"""The energy and the Fock matrix of given density matrices."""

import numpy as np

from polyrdm.chain import Chain
from polyrdm.level import Level
from polyrdm.molecule import molecule
from polyrdm.reference.mean_field import mean_field
from polyrdm.sparse import BlockSparse
from polyrdm.types import Floats


def rdm_energy(chain: Chain, level: Level, rdm1: Floats, cumulant: BlockSparse | None = None) -> float:
    """Hartree. `rdm1` is any symmetric [m, m] in the atomic-orbital basis; it need not be idempotent."""
    return float(mean_field(molecule(chain, level), level).energy_tot(rdm1))


def fock_matrix(chain: Chain, level: Level, rdm1: Floats) -> Floats:
    """The Kohn-Sham or Fock matrix of `rdm1`, [m, m] in hartree in the atomic-orbital basis."""
    return np.asarray(mean_field(molecule(chain, level), level).get_fock(dm=rdm1))
