"""Estimates against true errors, away from the training data; and work that must not be lost."""

import h5py
import numpy as np
import pytest

import polyrdm
from polyrdm.chain import Chain
from polyrdm.errors import InputError
from polyrdm.evaluation import KCAL_MOL_PER_HARTREE
from polyrdm.level import Level
from polyrdm.prediction import PredictionSpec, check_prediction, predict
from polyrdm.reference import run_reference
from polyrdm.structure import Frames
from tests.library.polymers import (
    CCSD,
    FAULTS,
    LADDER,
    POLYACETYLENE,
    dataset_of,
    rmse,
    sampled,
    stack,
    trained,
)

FITTED = Level(method="hf", basis="sto-3g", auxbasis="weigend")


@pytest.fixture(scope="module")
def conjugated(tmp_path_factory):
    chains = sampled(POLYACETYLENE, 4, 20, seed=0) + sampled(POLYACETYLENE, 6, 3, seed=1)
    return dataset_of(tmp_path_factory.mktemp("conjugated") / "rows.h5", chains, FITTED)


@pytest.fixture(scope="module")
def model(conjugated):
    return trained(conjugated)


@pytest.mark.parametrize("purify", [True, False])
@pytest.mark.parametrize("pair", [(1.1662, 1.3023), (1.234, 1.234), (1.3023, 1.1662), (1.08, 1.4)])
def test_estimates_hold_under_any_bond_alternation(model, pair, purify):
    chain = Chain.build(POLYACETYLENE, 6, np.resize(pair, 11))
    found, exact = (
        predict(model, chain, purify, extrapolate=True, properties=["energy", "local_energy"]),
        run_reference(chain, FITTED),
    )
    summary = found.summary
    assert 1 / 3 < rmse(found.rdm1.dense(), exact.rdm1) / summary["estimated_rmse"] < 3
    assert 1 / 10 < abs(summary["energy"] - exact.energy) / summary["energy_rmse"] < 3
    assert abs(summary["local_energy"] - exact.energy) < 4 * summary["local_energy_rmse"]


def test_what_training_found_reaches_every_answer(model, conjugated):
    (warning,) = (warning for warning in model.info.warnings if "end to end" in warning)
    largest = max(abs(conjugated.rdm1(row)[:7, -7:]).max() for row in range(20, 23))
    assert f"{largest:.2g}" in warning
    answers = [polyrdm.predict(model, monomers=6).summary, polyrdm.relax(model, monomers=6).summary]
    answers += [polyrdm.energies(model, monomers=6), polyrdm.scan(model, monomers=6, strains=[0.0])]
    assert [answer["warnings"] for answer in answers] == [model.info.warnings] * 4


def test_the_local_energys_estimate_follows_the_geometry_and_the_length():
    def expected(**chain):
        return polyrdm.energies("polyethylene", **chain)["local_energy_rmse"] * KCAL_MOL_PER_HARTREE

    # Against B3LYP, the first is 3.6 kcal/mol off, and nominal PE-7 about 0.002.
    assert (
        3.6 / 4
        < expected(monomers=7, distances=np.loadtxt(FAULTS / "extreme.csv", skiprows=1, delimiter=","))
        < 15
    )
    assert expected(monomers=7) < 0.006
    assert expected(monomers=1000) == pytest.approx(10 * expected(monomers=100), rel=0.2)


@pytest.mark.parametrize("monomers", [12, 200])
def test_ordinary_samples_are_served_at_any_length(model, monomers):
    for chain in sampled(POLYACETYLENE, monomers, 2000 // monomers // 10 + 1, seed=monomers):
        assert predict(model, chain).summary["estimated_rmse"] < 3e-3


def test_no_row_of_the_largest_ordinary_batch_is_refused():
    info = polyrdm.load_model("polyethylene").info
    chain = Chain.build(info.family, 100)
    for seed in range(12):
        assert info.check_geometry(Frames.of(chain, chain.sample(10_000, seed))) is None
    with pytest.raises(InputError, match="outside the model's range"):
        check_prediction(info, PredictionSpec(monomers=7, distances=[1.7] + [1.28] * 12))


@pytest.mark.parametrize("lengths", [[4], [3, 4]], ids=["one length", "two lengths"])
def test_a_correlated_energy_has_an_estimate_of_its_own(tmp_path, lengths):
    chains = [chain for monomers in lengths for chain in sampled(LADDER, monomers, 10, seed=monomers)]
    model, (chain,) = trained(dataset_of(tmp_path / "rows.h5", chains, CCSD)), sampled(LADDER, 6, 1, seed=1)
    exact = run_reference(chain, CCSD).energy
    raw, pure = (predict(model, chain, purify, properties=["energy"]).summary for purify in (False, True))
    assert 1 / 4 < abs(raw["energy"] - exact) / raw["energy_rmse"] < 4
    assert abs(pure["energy"] - exact) < 4 * pure["energy_rmse"] < 2e-4


def test_a_held_out_row_far_out_of_range_is_counted(tmp_path):
    *usual, far = sampled(LADDER, 3, 9, seed=0)
    model = trained(
        dataset_of(tmp_path / "rows.h5", [*usual, far.at(far.nominal * 0.45)]),
        holdout=2,
    )
    (metrics,) = model.info.metrics
    assert (metrics.conformations, metrics.beyond_purifying) == (2, 1)
    assert metrics.rdm1_rmse > 1e-2


def test_a_held_out_row_that_repeats_a_training_row_does_not_flatter_the_score(tmp_path):
    chains = sampled(LADDER, 3, 6, seed=0)
    model = trained(dataset_of(tmp_path / "rows.h5", [*chains, chains[0]]), holdout=2)
    assert (model.info.metrics[0].conformations, model.info.metrics[0].seen_in_training) == (1, 0)


def test_a_cumulant_below_the_tolerance_still_gives_a_model(tmp_path):
    chains = sampled(stack(("He", 0, 0, 0), distance=3.0), 2, 4, seed=0)
    data = dataset_of(tmp_path / "helium.h5", chains, Level(method="ccsd", basis="cc-pvtz"))
    model = trained(data, settings={"tolerance": 1e-3})
    model.save(tmp_path / "model.h5")
    assert polyrdm.predict(tmp_path / "model.h5", monomers=2).summary["rdm2_trace"] == pytest.approx(12)


@pytest.mark.parametrize("part", ["summary", "family", "version", "sequence", "rdm1/values", "block_sizes"])
def test_a_result_file_that_lacks_a_part_is_refused(tmp_path, part):
    polyrdm.predict("polyethylene", monomers=7).save(tmp_path / "result.h5")
    with h5py.File(tmp_path / "result.h5", "r+") as file:
        del (file.attrs if part in file.attrs else file)[part]
    with pytest.raises(InputError, match=r"lacks|damaged"):
        polyrdm.load_result(tmp_path / "result.h5")
