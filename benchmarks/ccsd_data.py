"""Compute the CCSD datasets of polyethylene that the benchmarks use.

    python benchmarks/ccsd_data.py FOLDER [NAME ...]

Each row is kept as soon as it is done, so an interrupted run goes on where it stopped.
"""

import argparse
import resource
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from polyrdm.chain import Chain
from polyrdm.dataset import merge_datasets, write_dataset
from polyrdm.family import builtin_families
from polyrdm.level import Level
from polyrdm.reference import run_reference


@dataclass(frozen=True)
class Recipe:
    monomers: int
    basis: str
    count: int
    seed: int
    sigma: float = 0.05
    cumulant_range: int | None = None


RECIPES = {
    "pe5-sto3g-train": Recipe(5, "sto-3g", count=40, seed=1),
    "pe5-sto3g-test": Recipe(5, "sto-3g", count=3, seed=6),
    "pe6-sto3g-validation": Recipe(6, "sto-3g", count=5, seed=2),
    "pe6-sto3g-test": Recipe(6, "sto-3g", count=5, seed=5),
    "pe5-631gs-nominal": Recipe(5, "6-31g*", count=1, seed=0, sigma=0, cumulant_range=5),
    "pe3-631gs-train": Recipe(3, "6-31g*", count=20, seed=3),
    "pe3-631gs-test": Recipe(3, "6-31g*", count=3, seed=4),
}


def compute_row(path: Path, chain: Chain, recipe: Recipe) -> None:
    start = time.process_time()
    level = Level(method="ccsd", basis=recipe.basis)
    reference = run_reference(chain, level, recipe.cumulant_range, log=path.with_suffix(".log"))
    write_dataset(path, [reference])
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(
        f"{path.parent.name}/{path.stem}: {reference.energy:.7f} Eh, {seconds:.1f} CPU s, "
        f"{path.stat().st_size / 1e6:.1f} MB stored, {peak / 1e9:.2f} GB peak so far",
        flush=True,
    )


def compute_dataset(path: Path, recipe: Recipe) -> None:
    folder = path.with_suffix("")
    folder.mkdir(parents=True, exist_ok=True)
    chain = Chain.build(builtin_families()["polyethylene"], recipe.monomers)
    conformations = chain.sample(recipe.count, recipe.seed, recipe.sigma)
    rows = {folder / f"{row}.h5": distances for row, distances in enumerate(conformations)}
    for row, distances in rows.items():
        if not row.exists():
            compute_row(row, chain.at(distances), recipe)
    merge_datasets(path, rows)
    shutil.rmtree(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=f"all by default: {', '.join(RECIPES)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(RECIPES):
        parser.error(f"there is no dataset {min(unknown)}")
    for name in arguments.names or RECIPES:
        if not (path := arguments.folder / f"{name}.h5").exists():
            compute_dataset(path, RECIPES[name])


if __name__ == "__main__":
    main()
