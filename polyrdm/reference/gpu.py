"""The SCF on an NVIDIA GPU, through the optional GPU4PySCF."""

from importlib import import_module

from polyrdm.errors import CalculationError, InputError
from polyrdm.reference.iteration import Log
from polyrdm.reference.mean_field import MeanField, pyscf_solver
from polyrdm.reference.scf import MAX_CYCLES, TOLERANCE, Solution
from polyrdm.types import Floats


def gpu_version() -> str:
    try:
        version = import_module("gpu4pyscf").__version__
        import_module("cupy").cuda.Device().synchronize()
    except ModuleNotFoundError as error:
        raise InputError(
            "gpu", "GPU4PySCF cannot be loaded; install polyrdm[gpu], or turn gpu off"
        ) from error
    except Exception as error:  # Its libraries fail in many ways on a node with no driver or no card.
        cause = str(error).strip().partition("\n")[0][:200]
        raise InputError(
            "gpu", f"no GPU can be used here ({cause}); use another node, or turn gpu off"
        ) from error
    return str(version)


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
