"""What the first release wrote still opens, with the same numbers, and the names of its manual still hold."""

import json
import shutil
from importlib import import_module
from pathlib import Path

import h5py
import numpy as np
import pytest

import polyrdm
from polyrdm.dataset import Dataset
from polyrdm.downloads import convert

FOLDER = Path(__file__).parents[1] / "data/released"
EXPECTED, ARRAYS = json.loads((FOLDER / "expected.json").read_text()), np.load(FOLDER / "expected.npz")
NAMES = {
    "analysis": "Errors Falloff LearningCurve Matrix Schemes Stretch Truncation Environments",
    "analysis.pictures": "draw",
    "chain": "Chain",
    "client": "Client Job JobFailed Refused Unavailable",
    "conformation_table": "read_conformations",
    "dataset": "Dataset merge_datasets write_dataset",
    "downloads": "convert",
    "family": "builtin_families",
    "level": "Level",
    "mechanics": "ScanSpec relax scan",
    "prediction": "raw_rdm1s",
    "properties": "compute_properties local_energy",
    "reference": "run_reference",
    "reference.cost": "reference_cost",
    "reference.energy": "rdm_energy",
    "sparse": "BlockSparse Layout",
    "types": "Spec",
    "xyz": "read_xyz write_xyz",
}
# The error estimates were too low, and the conventions are prose.
CHANGED = {"estimated_rmse", "worst_block", "local_energy_rmse", "conventions"}


def flattened(value):
    if isinstance(value, dict | list):
        return [
            leaf
            for item in (value.values() if isinstance(value, dict) else value)
            for leaf in flattened(item)
        ]
    return [value]


def assert_same(result, name, tolerance):
    products = result.rdm1.dense() @ np.cos(np.arange(result.summary["n_orbitals"]))
    assert products == pytest.approx(ARRAYS[f"{name}-products"], abs=tolerance)
    for key in EXPECTED[name].keys() - CHANGED:
        assert flattened(result.summary[key]) == pytest.approx(
            flattened(EXPECTED[name][key]), abs=50 * tolerance
        ), key


@pytest.mark.parametrize("module", NAMES)
def test_each_name_of_the_manual_lives_where_it_is_shown(module):
    for name in NAMES[module].split():
        assert getattr(import_module(f"polyrdm.{module}"), name).__module__.startswith(f"polyrdm.{module}")


@pytest.mark.parametrize(("name", "version"), [("dft", 2), ("ccsd", 1), ("loose", 1)])
def test_a_dataset_opens_whole(name, version):
    with h5py.File(path := FOLDER / f"{name}-dataset.h5") as file:
        assert file.attrs["version"] == version
    with Dataset(path) as dataset:
        assert np.array_equal(dataset.energies, ARRAYS[f"{name}-energies"])
        assert np.array_equal(dataset.rdm1(len(dataset) - 1), ARRAYS[f"{name}-row"])
        if dataset.level.correlated:
            assert np.array_equal(dataset.cumulant(13).dense(), ARRAYS["ccsd-row-cumulant"])


@pytest.mark.parametrize("name", EXPECTED["requests"])
def test_a_model_predicts_what_it_did(name):
    model = name if name.startswith("poly") else FOLDER / f"{name}-model.h5"
    assert_same(polyrdm.predict(model, **EXPECTED["requests"][name]), name, 2e-6)


@pytest.mark.parametrize("name", ["dft", "ccsd", "paper"])
def test_a_result_opens_and_converts_as_it_did(name, tmp_path):
    result = polyrdm.load_result(path := FOLDER / f"{name}-result.h5")
    assert_same(result, name, 1e-13)
    assert result.chain.distances.tolist() == EXPECTED["requests"][name]["distances"]
    for quantity in ["overlap", "rdm2"][: 1 + result.level.correlated]:
        found = np.load(convert(path, quantity, "npy", "full", tmp_path / "array.npy"))
        assert found == pytest.approx(ARRAYS[f"{name}-{quantity}"], abs=1e-9)


def test_a_batch_and_a_relaxation_are_as_they_were():
    for row, dense in enumerate(ARRAYS["batch"]):
        assert np.array_equal(polyrdm.load_result(FOLDER / "batch-result.h5", row).rdm1.dense(), dense)
    relaxed = polyrdm.relax("polyethylene", monomers=7, tension_nn=1.0)
    assert relaxed.chain.distances == pytest.approx(EXPECTED["relaxed"], abs=1e-8)


@pytest.mark.parametrize(
    ("name", "opener"), [("dataset", Dataset), ("model", polyrdm.load_model), ("result", polyrdm.load_result)]
)
def test_a_file_of_a_newer_release_is_refused_untouched(name, opener, tmp_path):
    with h5py.File(path := shutil.copy(FOLDER / f"dft-{name}.h5", tmp_path / "newer.h5"), "r+") as file:
        file.attrs["version"] = 99
    before = path.read_bytes()
    with pytest.raises(polyrdm.InputError, match="version 99, of a newer release"):
        opener(path)
    assert path.read_bytes() == before
