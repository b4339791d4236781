"""Small polymers whose reference calculations take a fraction of a second."""

from itertools import product
from pathlib import Path

import numpy as np
from pyscf import gto

from polyrdm.chain import Chain
from polyrdm.dataset import Dataset, write_dataset
from polyrdm.family import Family, builtin_families, read_family
from polyrdm.level import Level
from polyrdm.reference import run_reference
from polyrdm.requests import TrainingSpec
from polyrdm.training import train

HF = Level(method="hf", basis="sto-3g")
CCSD = Level(method="ccsd", basis="sto-3g")
POLYETHYLENE = builtin_families()["polyethylene"]
FAULTS = Path(__file__).parents[1] / "data/faults"
ETHENE, POLYACETYLENE, POLYYNE = (
    read_family(FAULTS / f"{name}.json") for name in ("ethene", "polyacetylene", "polyyne")
)


def stack(*atoms, distance, name="stack"):
    """A family whose every block is the same molecule."""
    blocks, joins = {"M": atoms}, [("M", "M", distance)]
    return Family(
        name=name,
        start="M",
        repeat=["M"],
        end="M",
        monomers_in_caps=2,
        blocks=blocks,
        nominal_distances=joins,
    )


def hydrogen(bond, angle, offset=0.0):
    x, y = bond / 2 * np.cos(angle), bond / 2 * np.sin(angle)
    return [["H", offset + x, y, 0], ["H", offset - x, -y, 0]]


# Hydrogen molecules stacked like rungs, with polyethylene's pattern of blocks.
LADDER = Family(
    name="ladder",
    start="L",
    repeat=["A", "B"],
    end="R",
    monomers_in_caps=1,
    blocks={
        "L": hydrogen(0.7, 0, -0.2),
        "A": hydrogen(0.75, 0, 0.2),
        "B": hydrogen(0.75, 0, -0.2),
        "R": hydrogen(0.7, 0, 0.2),
    },
    nominal_distances=[["L", "A", 1.7], ["A", "B", 1.7], ["B", "A", 1.7], ["B", "R", 1.7]],
)

# Long and short molecules, in any order.
COPOLYMER = Family(
    name="copolymer",
    start="L",
    repeat=["A", "B"],
    end="R",
    blocks={
        "L": hydrogen(0.7, 0),
        "A": hydrogen(0.72, 0),
        "B": hydrogen(0.8, 0.3, 0.4),
        "R": hydrogen(0.68, 0),
    },
    nominal_distances=[[left, right, 1.7] for left, right in product("LAB", "ABR")],
)


def dataset_of(path, chains, level=HF, cumulant_range=None):
    write_dataset(path, (run_reference(chain, level, cumulant_range) for chain in chains))
    return Dataset(path)


def sampled(family, blocks, count, seed):
    chain = Chain.build(family, blocks)
    return [chain.at(distances) for distances in chain.sample(count, seed)]


def trained(*datasets, **spec):
    return train(datasets, TrainingSpec(**spec))


def rmse(predicted, exact):
    return np.sqrt(np.mean((predicted - exact) ** 2))


def plain_molecule(structure, basis="sto-3g", **options):
    """Built by PySCF itself."""
    atoms = list(zip(structure.elements, structure.positions, strict=True))
    return gto.M(atom=atoms, basis=basis, verbose=0, **options)
