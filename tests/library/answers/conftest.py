"""Small references and models, computed once for the tests of properties, formats, mechanics and analyses."""

from functools import cache

import pytest

from polyrdm.chain import Chain
from polyrdm.dataset import Dataset, write_dataset
from polyrdm.family import builtin_families
from polyrdm.level import Level
from polyrdm.reference import run_reference
from polyrdm.result import Result
from polyrdm.training import train
from tests.library.polymers import stack

HF = Level(method="hf", basis="sto-3g", auxbasis="weigend")


# The small molecules are tilted, so that no orbital's sign or order is hidden by symmetry.
FAMILIES = builtin_families() | {
    "hydrogen": stack(("H", -0.2, 0, -0.31), ("H", 0.2, 0, 0.31), distance=2.0, name="hydrogen"),
    "fluoride": stack(("F", 0, 0.1, 0), ("H", 0.4, 0.6, 0.65), distance=2.5, name="fluoride"),
    "iodide": stack(("I", 0, 0.1, 0), ("H", 0.7, 0.9, 1.2), distance=4.0, name="iodide"),
}


@pytest.fixture(scope="session")
def families():
    return FAMILIES


@pytest.fixture(scope="session")
def solved():
    """A function that gives the result of a strained chain, with its energy and levels in `summary`."""

    @cache
    def solve(family, monomers, **level):
        chain = Chain.build(FAMILIES[family], monomers)
        found = run_reference(chain.at(chain.sample(1, seed=1)[0]), Level(**level))
        return Result.of_dense(found.chain, found.level, found.rdm1, found.cumulant, {"energy": found.energy})

    return solve


@pytest.fixture(scope="session")
def sampled(tmp_path_factory):
    """A function that gives a dataset of random conformations."""
    opened = []

    @cache
    def sample(family, monomers, count, level=HF):
        chain, path = Chain.build(FAMILIES[family], monomers), tmp_path_factory.mktemp("rows") / "rows.h5"
        rows = chain.sample(count, seed=monomers)
        write_dataset(path, (run_reference(chain.at(row), level) for row in rows))
        opened.append(Dataset(path))
        return opened[-1]

    yield sample
    for dataset in opened:
        dataset.close()


@pytest.fixture(scope="session")
def alkane_model(sampled):
    return train([sampled("polyethylene", 3, 24), sampled("polyethylene", 4, 6)])


@pytest.fixture(scope="session")
def ladder_model(sampled):
    return train([sampled("hydrogen", 10, 140)])
