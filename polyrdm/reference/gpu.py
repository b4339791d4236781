"""An NVIDIA GPU, through the optional GPU4PySCF for the SCF and its CuPy for CCSD."""

from importlib import import_module
from types import ModuleType

import numpy as np

from polyrdm.errors import CalculationError, InputError
from polyrdm.reference.iteration import Log
from polyrdm.reference.mean_field import MeanField, pyscf_solver
from polyrdm.reference.scf import MAX_CYCLES, TOLERANCE, Solution
from polyrdm.types import Floats

_SLACK = 1.5
"""For the gaps in CuPy's pool of memory."""


def gpu_version() -> str:
    return str(_loaded("gpu4pyscf").__version__)


def arrays_for(memory_bytes: int) -> ModuleType:
    """CuPy, or NumPy if the card has not so much to spare."""
    cupy = _loaded("cupy")
    cupy.get_default_memory_pool().free_all_blocks()
    return cupy if cupy.cuda.Device().mem_info[0] > _SLACK * memory_bytes else np


def _loaded(name: str) -> ModuleType:
    try:
        module = import_module(name)
        import_module("cupy").cuda.Device().synchronize()
    except ModuleNotFoundError as error:
        raise InputError("gpu", f"{name} cannot be loaded; install polyrdm[gpu], or turn gpu off") from error
    except Exception as error:  # Its libraries fail in many ways on a node with no driver or no card.
        cause = str(error).strip().partition("\n")[0][:200]
        raise InputError(
            "gpu", f"no GPU can be used here ({cause}); use another node, or turn gpu off"
        ) from error
    return module


def converge_on_gpu(field: MeanField, orbitals: Floats, log: Log, warm: bool) -> Solution:
    """In place of `scf.converge`."""
    solver, filled = pyscf_solver(field.mol, field.level).to_gpu(), orbitals[:, : field.filled]
    solver.conv_tol_grad, solver.max_cycle = TOLERANCE, MAX_CYCLES
    energy = float(solver.kernel(dm0=2 * filled @ filled.T))
    if not solver.converged:
        raise CalculationError(f"the SCF did not converge in {MAX_CYCLES} cycles on the GPU")
    results = solver.make_rdm1(), solver.get_fock(), solver.mo_energy, solver.mo_coeff
    rdm1, fock, levels, orbitals = map(import_module("cupy").asnumpy, results)
    return Solution(energy, solver.cycles, rdm1, fock, levels, orbitals, field.filled)
