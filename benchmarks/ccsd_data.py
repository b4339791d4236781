"""Compute the CCSD data of polyethylene that the benchmarks and the shipped model use.

    python -m benchmarks.ccsd_data FOLDER [NAME ...]

Each row is kept as soon as it is done, so an interrupted run goes on where it stopped.
"""

import argparse
import resource
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from polyrdm.chain import Chain
from polyrdm.dataset import merge_datasets, write_dataset
from polyrdm.family import builtin_families
from polyrdm.level import Level
from polyrdm.level.molecule import molecule
from polyrdm.reference import run_reference
from polyrdm.reference.ccsd.density import active_integrals
from polyrdm.reference.ccsd.equations import equations
from polyrdm.reference.ccsd.solver import amplitudes
from polyrdm.reference.mean_field import mean_field
from polyrdm.reference.stability import ground_state


@dataclass(frozen=True)
class Recipe:
    monomers: int
    basis: str
    count: int
    seed: int
    cumulant_range: int | None = None

    @property
    def level(self):
        return Level(method="ccsd", basis=self.basis)

    @property
    def chains(self):
        chain = Chain.build(builtin_families()["polyethylene"], self.monomers)
        return [chain.at(distances) for distances in chain.sample(self.count, self.seed)]


DATASETS = {
    "pe4-sto3g-train": Recipe(4, "sto-3g", count=10, seed=4),
    "pe5-sto3g-train": Recipe(5, "sto-3g", count=40, seed=1),
    "pe5-sto3g-test": Recipe(5, "sto-3g", count=3, seed=6),
    "pe6-sto3g-validation": Recipe(6, "sto-3g", count=5, seed=2),
    "pe6-sto3g-test": Recipe(6, "sto-3g", count=5, seed=5),
    "pe3-631gs-train": Recipe(3, "6-31g*", count=40, seed=3),
    "pe4-631gs-train": Recipe(4, "6-31g*", count=8, seed=4, cumulant_range=5),
    "pe5-631gs-train": Recipe(5, "6-31g*", count=4, seed=1, cumulant_range=5),
    "pe4-631gs-test": Recipe(4, "6-31g*", count=1, seed=8, cumulant_range=5),
}
# An energy needs neither the lambda equations nor the density matrices.
ENERGIES = {
    "pe9-sto3g-test": Recipe(9, "sto-3g", count=2, seed=7),
    "pe6-631gs-validation": Recipe(6, "6-31g*", count=3, seed=5),
    "pe6-631gs-test": Recipe(6, "6-31g*", count=3, seed=9),
}


def compute_energy(path, chain, recipe):
    field = mean_field(molecule(chain, recipe.level), recipe.level)
    solution = ground_state(field, None, id)
    integrals, _ = active_integrals(field, solution)
    energy = solution.energy + equations(integrals, *amplitudes(integrals, id)).energy.value
    np.savetxt(path, [energy])


def compute_row(path, chain, recipe):
    write_dataset(path, [run_reference(chain, recipe.level, recipe.cumulant_range)])


def compute(path, recipe, one, merge):
    folder = path.with_suffix("")
    folder.mkdir(parents=True, exist_ok=True)
    rows = [folder / f"{row}{path.suffix}" for row in range(recipe.count)]
    for row, chain in zip(rows, recipe.chains, strict=True):
        if not row.exists():
            start = time.process_time()
            one(row, chain, recipe)
            print(
                f"{folder.name}/{row.stem}: {time.process_time() - start:.1f} CPU s, "
                f"{row.stat().st_size / 1e6:.1f} MB stored, "
                f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB peak so far",
                flush=True,
            )
    merge(path, rows)
    shutil.rmtree(folder)


def merge_energies(path, rows):
    np.savetxt(path, [np.loadtxt(row) for row in rows])


if __name__ == "__main__":
    known = [*DATASETS, *ENERGIES]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", choices=known, help="all by default")
    arguments = parser.parse_args()
    for name in arguments.names or known:
        if name in DATASETS and not (path := arguments.folder / f"{name}.h5").exists():
            compute(path, DATASETS[name], compute_row, merge_datasets)
        if name in ENERGIES and not (path := arguments.folder / f"{name}.txt").exists():
            compute(path, ENERGIES[name], compute_energy, merge_energies)
