"""True errors over estimated ones, on patterns of strain that training never drew.

    python -m benchmarks.estimates WORK [--seed N] [--only FAMILY ...]

References are computed into WORK, once: that takes one core half an hour. Seed 0 drew the geometries on which
the estimates were designed.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.patterns import pattern
from benchmarks.report import header, row
from polyrdm.chain import Chain
from polyrdm.dataset import Dataset, write_dataset
from polyrdm.errors import CalculationError, InputError
from polyrdm.family import read_family
from polyrdm.level import Level
from polyrdm.models import shipped_model, shipped_models
from polyrdm.prediction import predict
from polyrdm.reference import run_reference
from polyrdm.training import train

FAMILIES = Path(__file__).parents[1] / "tests/data/faults"
# The number of patterns at each monomer count.
CASES = {
    "polyacetylene": {8: 24, 14: 8},
    "polyyne": {8: 24, 14: 8},
    "polyethylene": {7: 16},
    "polyamide": {2: 8},
    "polyproline2": {3: 6},
}


def computed(path, chains, level, guess=None):
    if not path.exists():
        write_dataset(path, (run_reference(chain, level, guess=guess) for chain in chains))
    return Dataset(path)


def model_of(name, work):
    """Shipped, or else trained at HF/STO-3G on 20 rows of 5 monomers and 3 of 8."""
    if name in shipped_models():
        return shipped_model(name)
    family, datasets = read_family(FAMILIES / f"{name}.json"), []
    for monomers, count in ((5, 20), (8, 3)):
        chain = Chain.build(family, monomers)
        chains = map(chain.at, chain.sample(count, seed=monomers))
        datasets.append(
            computed(work / f"{name}-train{monomers}.h5", chains, Level(method="hf", basis="sto-3g"))
        )
    return train(datasets)


def ratios(model, chain, path):
    """Of the purified matrix, the raw one, the energy of each, and the local energy."""
    pure = predict(model, chain, properties=["energy", "local_energy"])
    raw = predict(model, chain, purify=False, properties=["energy"])
    with computed(path, [chain], model.level, pure.rdm1.dense()) as exact:
        rdm1, energy = exact.rdm1(0), exact.energies[0]
    local = pure.summary["local_energy"] or np.nan
    return [
        *(np.std(found.rdm1.dense() - rdm1) / found.summary["estimated_rmse"] for found in (pure, raw)),
        *(abs(found.summary["energy"] - energy) / found.summary["energy_rmse"] for found in (pure, raw)),
        abs(local - energy) / pure.summary["local_energy_rmse"],
    ]


def main(work, seed, names):
    header(
        "Family", "Served", "Refused", "Matrix", "Raw matrix", "`energy`", "Raw `energy`", "`local_energy`"
    )
    for name in names:
        model, found, refused = model_of(name, work), [], 0
        for monomers, count in CASES[name].items():
            chain = Chain.build(model.family, monomers)
            for number in range(count):
                strained = chain.at(chain.nominal * (1 + pattern(number, len(chain) - 1, seed)[1]))
                try:
                    found.append(ratios(model, strained, work / f"{name}-{monomers}-{seed}-{number}.h5"))
                except InputError, CalculationError:
                    refused += 1
        spans = [f"{np.median(column):.1f}, at most {column.max():.1f}" for column in np.array(found).T]
        row(name, len(found), refused, *(None if "nan" in span else span for span in spans))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    main(arguments.work, arguments.seed, arguments.only)
