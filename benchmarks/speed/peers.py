"""The programs that users would otherwise pick for a large structure."""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from pyscf.data.nist import BOHR

from polyrdm.xyz import write_xyz

HALF_AN_HOUR = 1800
# Each threshold is looser than Ergo's default.
ERGO_INPUT = """
set_nthreads({threads})
basis = "6-31Gs"
J_K.threshold_2el_J = 1e-7
J_K.threshold_2el_K = 1e-7
J_K.threshold_1el = 1e-9
scf.convergence_threshold = 1e-4
scf.purification_subspace_err_limit = 1e-4
scf.purification_with_acceleration = 1
XC.radint = 1e-7
run "B3LYP-G"
"""


def ergo(structure):
    """Whether it converged within half an hour."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "coil.xyz").write_text(write_xyz(structure))
        (folder / "input").write_text(ERGO_INPUT.format(threads=len(os.sched_getaffinity(0))))
        command = ["ergo", "-m", "coil.xyz", "input"]
        try:
            subprocess.run(command, cwd=folder, capture_output=True, check=True, timeout=HALF_AN_HOUR)
        except subprocess.TimeoutExpired:
            return False
        assert "FINAL ENERGY" in (folder / "ergoscf.out").read_text()
    return True


def xtb(structure):
    from tblite.interface import Calculator

    calculator = Calculator("GFN2-xTB", structure.numbers, structure.positions / BOHR)
    calculator.set("verbosity", 0)
    return calculator.singlepoint()
