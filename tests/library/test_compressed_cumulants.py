"""Cumulants that are cut short, rounded or factored: their energy, their estimates and their files."""

from functools import cache
from unittest.mock import Mock

import h5py
import numpy as np
import pytest
from pyscf import scf

import polyrdm
from polyrdm.axial import calibrating
from polyrdm.downloads import convert
from polyrdm.evaluation import KCAL_MOL_PER_HARTREE
from polyrdm.prediction import predict, predict_frames
from polyrdm.properties import compute_properties
from polyrdm.reference import run_reference
from polyrdm.result import Result
from polyrdm.result.file import ResultFile
from polyrdm.sparse.packed import Core
from polyrdm.structure import Frames
from tests.library.polymers import CCSD, LADDER, POLYETHYLENE, dataset_of, rmse, sampled, stack, trained


@cache
def exact(monomers):
    return run_reference(sampled(LADDER, monomers, 1, seed=9)[0], CCSD)


def pyscf_energy(result):
    mol = result.molecule()
    return (
        scf.RHF(mol).energy_tot(result.rdm1.dense())
        + np.vdot(mol.intor("int2e"), result.cumulant.dense()) / 2
    )


@pytest.fixture(scope="module")
def short(tmp_path_factory):
    """A dataset of so many monomers, whose cumulants end at a range."""
    folder = tmp_path_factory.mktemp("short")
    return cache(
        lambda n, reach: dataset_of(folder / f"{n}-{reach}.h5", sampled(LADDER, n, 10, seed=n), CCSD, reach)
    )


@pytest.mark.parametrize(("reach", "lengths"), [(1, (4,)), (1, (3, 4)), (2, (3, 4))])
def test_a_short_range_costs_no_energy_in_silence(short, reach, lengths):
    model = trained(*(short(monomers, reach) for monomers in lengths))
    for monomers in (4, 7):
        reference = exact(monomers)
        result = predict(model, reference.structure, properties=["correlation"])
        summary, error = result.summary, abs(result.summary["energy"] - reference.energy)
        assert summary["energy"] == pytest.approx(pyscf_energy(result), abs=1e-9)
        assert error < 3 * summary["energy_rmse"]
        assert error < abs(summary["energy_correction"]) / 4
        true = rmse(result.cumulant.dense(), reference.cumulant.dense())
        assert 1 / 2 < true / summary["estimated_cumulant_rmse"] < 2


def test_new_conformations_teach_the_correction_when_the_local_energy_is_good(tmp_path, monkeypatch):
    monkeypatch.setattr(calibrating, "rdm_energy", measured := Mock(wraps=calibrating.rdm_energy))
    datasets = [dataset_of(tmp_path / f"{n}.h5", sampled(LADDER, n, 20, seed=n), CCSD, 1) for n in (3, 4)]
    model, reference = trained(*datasets, settings={"factored": True}), exact(7)
    summary = predict(model, reference.structure, properties=["energy"]).summary
    assert model.energy_fit.rmse < calibrating._GOOD_LOCAL_ENERGY
    chains, longest = [call.args[0] for call in measured.call_args_list], len(datasets[-1].chain(0))
    assert any(len(chain) > longest and not np.allclose(chain.distances, chain.nominal) for chain in chains)
    error = abs(summary["energy"] - reference.energy)
    assert error < min(3 * summary["energy_rmse"], abs(summary["energy_correction"]) / 10)


def test_a_reference_counts_the_energy_of_the_blocks_that_it_dropped():
    whole = exact(4)
    cut = run_reference(whole.structure, CCSD, cumulant_range=1)
    result = Result.of_dense(cut.structure, CCSD, cut.rdm1, cut.cumulant, {"energy": cut.energy})
    found, repulsion = (
        compute_properties(result, ["correlation"])["correlation"],
        result.molecule().intor("int2e"),
    )
    assert found["energy"] == pytest.approx(np.vdot(repulsion, whole.cumulant.dense()) / 2, abs=1e-6)
    assert found["energy"] - found["beyond_range"] == pytest.approx(sum(found["by_block"]))
    assert abs(found["beyond_range"]) > 1e-4
    assert compute_properties(result, ["energy"])["energy"] == pytest.approx(whole.energy, abs=1e-8)


def test_blocks_of_one_orbital_cannot_carry_an_energy_and_say_how_far_off_they_are(tmp_path):
    chains = sampled(stack(("H", 0, 0, 0), distance=0.8), 6, 7, seed=0)
    model = trained(dataset_of(tmp_path / "rows.h5", chains[1:], CCSD, 2))
    summary = predict(model, chains[0], extrapolate=True, properties=["energy"]).summary
    assert "energy_correction" not in summary
    assert abs(summary["energy"] - run_reference(chains[0], CCSD).energy) < 3 * summary["energy_rmse"]


@pytest.fixture(scope="module")
def butane(tmp_path_factory):
    return dataset_of(
        tmp_path_factory.mktemp("butane") / "rows.h5", sampled(POLYETHYLENE, 2, 4, seed=0), CCSD
    )


@pytest.fixture(scope="module")
def factored(butane, tmp_path_factory):
    path = tmp_path_factory.mktemp("factored") / "model.h5"
    trained(butane, settings={"factored": True, "cumulant_tolerance": 1e-5}).save(path)
    return polyrdm.load_model(path)


def test_a_factored_cumulant_is_within_its_tolerance_and_keeps_the_laws(butane, factored):
    result = predict(factored, butane.chain(1))
    cumulant, density, metric = (
        result.cumulant.dense(),
        result.rdm1.dense(),
        result.molecule().intor("int1e_ovlp"),
    )
    assert 3e-6 < rmse(cumulant, butane.cumulant(1).dense()) < 2e-5
    np.testing.assert_allclose(cumulant, cumulant.transpose(1, 0, 3, 2), atol=1e-15)
    np.testing.assert_allclose(cumulant, cumulant.transpose(2, 3, 0, 1), atol=1e-15)
    np.testing.assert_allclose(
        np.tensordot(cumulant, metric), density @ metric @ density / 2 - density, atol=1e-8
    )
    assert abs(pyscf_energy(result) - butane.energies[1]) * KCAL_MOL_PER_HARTREE < 0.05


@pytest.mark.parametrize("is_factored", [False, True])
def test_a_coarse_cumulant_keeps_its_energy_with_no_correction(butane, is_factored):
    model = trained(butane, settings={"factored": is_factored, "cumulant_tolerance": 3e-5})
    for row in range(len(butane)):
        raw = predict(model, butane.chain(row), purify=False)
        error = raw.cumulant.dense() - butane.cumulant(row).dense()
        assert np.std(error) > 1e-5
        assert abs(np.vdot(raw.molecule().intor("int2e"), error)) / 2 * KCAL_MOL_PER_HARTREE < 0.1


@pytest.mark.parametrize("rows", [None, 2])
def test_a_factored_cumulant_stays_so_in_its_file(butane, factored, tmp_path, rows):
    chain, path = butane.chain(1), tmp_path / "result.h5"
    frames = Frames.of(chain, rows and butane.parts[0].geometries[:rows])
    predict_frames(factored, frames, True, True, [], path)
    expected, row = predict(factored, chain).cumulant, rows and 1
    with h5py.File(path) as file, ResultFile(path) as stored:
        assert file.attrs["version"] == 4 and "values" not in file["cumulant"]
        np.testing.assert_allclose(stored.result(row or 0).cumulant.values, expected.values, atol=1e-7)
    for block, array in ((None, expected.dense()), ((3, 1, 2, 2), expected.block((3, 1, 2, 2)))):
        found = np.load(convert(path, "rdm2", "npy", "cumulant", tmp_path / "part.npy", block, row))
        np.testing.assert_allclose(found, array, atol=1e-7)


@pytest.mark.parametrize("share", [0, 0.01, 1])
def test_a_core_holds_any_whole_numbers(share):
    random = np.random.default_rng(0)
    whole = random.integers(-(2**23), 2**23, (3, 4, 5, 6, 7)) * (random.random((3, 4, 5, 6, 7)) < share)
    np.testing.assert_array_equal(Core.of(whole).columns.toarray().T, whole.reshape(3, -1))


def test_the_shipped_model_gives_pyscfs_energy_for_a_hexane_that_it_never_saw():
    distances, pyscfs = [1.22, 1.35, 1.27, 1.31, 1.2], -236.2375122
    summary = polyrdm.predict(
        "polyethylene-ccsd", monomers=3, distances=distances, properties=["energy"]
    ).summary
    assert abs(summary["energy"] - pyscfs) < 3 * summary["energy_rmse"] < 0.2 / KCAL_MOL_PER_HARTREE
    assert summary["rdm2_trace"] == pytest.approx(50 * 49, abs=1e-6)
    assert (summary["level"]["method"], summary["level"]["basis"]) == ("ccsd", "6-31g*")
