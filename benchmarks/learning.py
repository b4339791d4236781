"""Learn polymers by the one command, and judge each model by PySCF on an oligomer that it never saw.

    python -m benchmarks.learning STRUCTURES WORK [--only CASE ...] [--gpu]

STRUCTURES has naturalrubber.pdb, PET.pdb and atactic_styrene.pdb. What WORK holds is not computed again.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import polyrdm
from benchmarks.flexible.molecules import longer
from benchmarks.report import header, row
from polyrdm.reference.mean_field import pyscf_solver
from polyrdm.structure import Structure

OTHER_LEVEL = ["--method", "pbe0", "--basis", "def2-svp"]
# What is learned from, with any options, and the oligomer.
CASES = {
    "rubber": (["naturalrubber.pdb"], "C" + r"/C=C(/C)CC" * 4 + r"/C=C(/C)C"),
    "pet": (["PET.pdb"], "CO" + "C(=O)c1cccc(c1)C(=O)OCCO" * 2 + "C(=O)c1cccc(c1)C(=O)O"),
    "polystyrene": (["atactic_styrene.pdb"], "CC(c1ccccc1)" * 4 + "C"),
    "pvdf": (["[*]CC([*])(F)F"], "CC(F)(F)" * 10 + "C"),
    "pvc-pbe0": (["[*]CC([*])Cl", *OTHER_LEVEL], "CC(Cl)" * 10 + "C"),
}


def learned(name, structures, work, gpu):
    """The command's answer, and its seconds."""
    if not (answer := work / f"{name}.json").exists():
        polymer, *options = CASES[name][0]
        polymer = polymer if "*" in polymer else structures / polymer
        command = [
            sys.executable,
            "-m",
            "app",
            "learn",
            polymer,
            "-o",
            work / f"{name}.h5",
            "--json",
            *options,
        ]
        started = time.monotonic()
        printed = subprocess.run(command + ["--gpu"] * gpu, check=True, stdout=subprocess.PIPE).stdout
        answer.write_text(json.dumps(json.loads(printed) | {"seconds": time.monotonic() - started}))
    return json.loads(answer.read_text())


def oligomer(name, purpose):
    return Structure(*next(longer(purpose, {name: CASES[name][1]}))[1])


def exact(structure, model, path, gpu):
    if not path.exists():
        solver = pyscf_solver(
            (start := polyrdm.predict(model, structure=structure, extrapolate=True)).molecule(), model.level
        )
        (solver := solver.to_gpu() if gpu else solver).kernel(dm0=start.rdm1.dense())
        assert solver.converged
        rdm1 = solver.make_rdm1()
        np.savez(path, rdm1=np.float32(rdm1.get() if gpu else rdm1), positions=structure.positions)
    with np.load(path) as stored:
        return structure.at(stored["positions"]), stored["rdm1"]


def judge(name, answer, work, gpu, purpose="test"):
    model = polyrdm.load_model(work / f"{name}.h5")
    structure, rdm1 = exact(oligomer(name, purpose), model, work / f"{name}-{purpose}.npz", gpu)
    result = polyrdm.predict(model, structure=structure)
    error = np.std(result.rdm1.dense() - rdm1)
    scaled, ratio = error * np.sqrt(len(rdm1) / 360), error / result.summary["estimated_rmse"]
    scores = f"{answer['scaled_rmse']:.1e}", len(structure.numbers), f"{scaled:.1e}", f"{ratio:.2f}"
    row(name, answer["references"], f"{answer['seconds'] / 60:.1f}", *scores)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("structures", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--gpu", action="store_true")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    header("Polymer", "References", "Minutes", "Reported", "Atoms", "Scaled RMSE", "Over the estimate")
    for name in given.only:
        judge(name, learned(name, given.structures, given.work, given.gpu), given.work, given.gpu)
