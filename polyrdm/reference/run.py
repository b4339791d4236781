"""One reference calculation, from a chain to its density matrices."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyscf

from polyrdm import __version__
from polyrdm.chain import Chain
from polyrdm.errors import InputError
from polyrdm.level import Level
from polyrdm.molecule import chain_sizes, molecule
from polyrdm.reference.mean_field import converge, mean_field
from polyrdm.sparse import BlockSparse
from polyrdm.types import Floats


@dataclass(frozen=True, eq=False)
class Reference:
    """A converged calculation. Energies are in hartree, and `rdm1` is [m, m] in the atomic-orbital basis.

    For CCSD, `cycles`, `homo` and `lumo` are those of its HF step, and `dropped_squares` sums the squares
    of the dense cumulant's elements beyond `cumulant_range` (None keeps all).
    """

    chain: Chain
    level: Level
    energy: float
    cycles: int
    homo: float
    lumo: float
    program: str
    rdm1: Floats
    cumulant: BlockSparse | None = None
    cumulant_range: int | None = None
    dropped_squares: float = 0.0


def check_reference(chain: Chain, level: Level, cumulant_range: int | None = None) -> Level:
    """The level resolved for the chain's family, if the calculation makes sense. Cheap."""
    level = level.for_family(chain.family)
    if cumulant_range is not None and not level.correlated:
        raise InputError("cumulant_range", f"{level.method} has no cumulant; leave it out, or use ccsd")
    if cumulant_range is not None and cumulant_range < 0:
        raise InputError("cumulant_range", "it counts steps between blocks; give 0 or more, or null for all")
    return level


def run_reference(
    chain: Chain,
    level: Level,
    cumulant_range: int | None = None,
    guess: Floats | None = None,
    log: Path | None = None,
) -> Reference:
    """Raises `CalculationError` if any step fails to converge.

    `guess` is a D [m, m] to start from, predicted or of another conformation. `log` receives PySCF's output.
    """
    level = check_reference(chain, level, cumulant_range)
    size = sum(chain_sizes(chain, level))
    if guess is not None and guess.shape != (size, size):
        raise InputError("guess", f"its shape is {guess.shape}; this chain needs {(size, size)}")
    mol = molecule(chain, level)
    if 2 * size <= mol.nelectron:
        raise InputError("level.basis", f"{level.basis} leaves no orbital empty; choose a larger basis")
    program = f"PySCF {pyscf.__version__}, polyrdm {__version__}"
    with (log or Path(os.devnull)).open("a", buffering=1) as mol.stdout:
        mol.verbose = pyscf.lib.logger.INFO if log else pyscf.lib.logger.QUIET
        field = mean_field(mol, level)
        converge(field, guess)
        homo, lumo = field.mo_energy[mol.nelectron // 2 - 1 :][:2].tolist()
        rdm1 = np.asarray(field.make_rdm1())
        return Reference(chain, level, float(field.e_tot), field.cycles, homo, lumo, program, rdm1)
