"""The shipped flexible model's errors, on molecules that it never saw.

    python -m benchmarks.flexible WORK [--published FOLDER]

References are computed into WORK, once, which takes one core an hour. FOLDER adds others' files: it has
flexible/test.h5, reference/pe9-test.h5 and structures/rmd17_ethanol_100.xyz.
"""

import argparse
from pathlib import Path

import h5py
import numpy as np
from pyscf import lib, scf

import polyrdm
from benchmarks.flexible import molecules
from benchmarks.flexible.conformers import conformation
from benchmarks.flexible.motions import moved_back, scrambled, torsion_scan
from benchmarks.flexible.ship import computed
from benchmarks.report import header, row
from polyrdm.dataset import Dataset
from polyrdm.evaluation import KCAL_MOL_PER_HARTREE, evaluate
from polyrdm.level import Level
from polyrdm.reference.energy import rdm_energy
from polyrdm.reference.mean_field import pyscf_solver
from polyrdm.requests import TrainingSpec
from polyrdm.structure import Structure
from polyrdm.training import train


def predicted(structure):
    return polyrdm.predict("flexible", structure=structure)


def score(name, structure, exact, energy=None):
    result = predicted(structure)
    found, mol = result.rdm1.dense(), result.molecule()
    error, dipoles = (
        np.std(found - exact),
        [scf.hf.dip_moment(mol, each, verbose=0) for each in (found, exact)],
    )
    excess = energy and f"{(rdm_energy(structure, Level(), found) - energy) * KCAL_MOL_PER_HARTREE:.3f}"
    ratio, dipole = error / result.summary["estimated_rmse"], np.linalg.norm(np.subtract(*dipoles))
    row(name, mol.natm, f"{error * np.sqrt(mol.nao / 360):.1e}", f"{ratio:.2f}", f"{dipole:.3f}", excess)


def accuracy(work, published):
    header("Molecule", "Atoms", "Scaled RMSE", "Over the estimate", "Dipole error, D", "Energy, kcal/mol")
    with computed(work, "test", molecules.longer("test", molecules.TEST)) as dataset:
        for number, name in enumerate(molecules.TEST):
            score(name, dataset.structure(number), dataset.rdm1(number))
    if published:
        with h5py.File(published / "flexible/test.h5") as file:
            for name, group in file.items():
                structure = Structure(list(group["elements"].asstr()), group["positions"][:])
                score(
                    f"`{name}`",
                    structure,
                    lib.unpack_tril(group["rdm1_tril"][:].astype(float)),
                    group["energy"][()],
                )


def behaviour():
    structure, changes = Structure(*conformation("C" * 12, 1, kelvin=300)), []
    for each in (
        structure,
        Structure(*conformation(molecules.peptide(molecules.ALA, molecules.GLY), 1, kelvin=300)),
    ):
        dense = predicted(each).rdm1.dense()
        for seed in range(6):
            moved, turn, order = scrambled(each, seed)
            changes.append(np.std(moved_back(predicted(moved), turn, order) - dense))
    row("RMS change on turning, mirroring and reordering, at most", f"{max(changes):.1e}")
    # A jump of h makes a fourth difference of 3h, where a smooth change makes next to none.
    scan = [predicted(each).rdm1.dense() for each in torsion_scan(structure, (5, 6), 0.25, 240)]
    row(
        "Largest jump of an element over 60° of a torsion of C12H26",
        f"{abs(np.diff(scan, 4, axis=0)).max() / 3:.1e}",
    )
    result, cycles = predicted(structure), []
    for start in (None, result.rdm1.dense()):
        (solver := pyscf_solver(result.molecule(), Level())).kernel(dm0=start)
        cycles.append(solver.cycles)
    row("PySCF's cycles on C12H26, from its own start and from D", "{} and {}".format(*cycles))


def published_cases(work, published):
    with Dataset(published / "reference/pe9-test.h5") as dataset:
        row(
            "The paper's straight PE-9, RMSE",
            f"{evaluate(polyrdm.load_model('flexible'), dataset).rdm1_rmse:.1e}",
        )
    frames = polyrdm.read_structures(published / "structures/rmd17_ethanol_100.xyz")
    rows = ((f"ethanol-{number}", (each.elements, each.positions)) for number, each in enumerate(frames))
    with computed(work, "ethanol", rows) as dataset:
        (scores,) = train([dataset], TrainingSpec(holdout=20)).info.metrics
    found = f"{scores.rdm1_rmse:.1e} on {scores.conformations}, estimated at {scores.estimated_rmse:.1e}"
    row("Trained on 80 frames of ethanol alone, RMSE on the others", found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--published", type=Path)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    accuracy(arguments.work, arguments.published)
    header("Check", "Measured")
    behaviour()
    if arguments.published:
        published_cases(arguments.work, arguments.published)
