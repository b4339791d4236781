"""The self-consistent field: DFT or HF."""

from pyscf import dft, gto, scf

from polyrdm.errors import CalculationError
from polyrdm.level import Level
from polyrdm.molecule import fitting_molecule
from polyrdm.types import Floats

MAX_CYCLES = 60
GRADIENT_TOLERANCE = 1e-6


def mean_field(mol: gto.Mole, level: Level) -> scf.hf.RHF:
    """PySCF's solver for the level, or for CCSD its HF step."""
    field = dft.rks.RKS(mol, level.functional) if level.functional else scf.hf.RHF(mol)
    if level.functional:
        field.grids.level = level.grid_level
    field.chkfile = None
    return field.density_fit(fitting_molecule(mol, level.auxbasis).basis) if level.auxbasis else field


def converge(field: scf.hf.RHF, guess: Floats | None) -> None:
    field.run(guess, conv_tol=1e-9, conv_tol_grad=GRADIENT_TOLERANCE, max_cycle=MAX_CYCLES, conv_check=False)
    if not field.converged:
        raise CalculationError(f"the SCF did not converge in {MAX_CYCLES} cycles")
