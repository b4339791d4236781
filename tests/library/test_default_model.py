import numpy as np
import pytest

from polyrdm.axial import stream
from polyrdm.chain import Chain
from polyrdm.errors import InputError
from polyrdm.evaluation import evaluate
from polyrdm.family import Family
from polyrdm.level import Level
from polyrdm.models import load_model, read_info, shipped_model, shipped_models
from polyrdm.prediction import PredictionSpec, check_prediction, predict, raw_rdm1s, run_prediction
from polyrdm.reference import run_reference
from polyrdm.requests import TrainingSpec
from polyrdm.result.file import ResultFile
from polyrdm.sparse import BlockSparse
from polyrdm.training import check_training
from tests.library.polymers import COPOLYMER, HF, LADDER, POLYETHYLENE, dataset_of, rmse, sampled, trained


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return dataset_of(tmp_path_factory.mktemp("default") / "train.h5", sampled(LADDER, 5, 20, seed=0))


@pytest.fixture(scope="module")
def model(data):
    return trained(data, holdout=4)


def test_a_longer_chain_agrees_with_pyscf_within_the_estimate(model, tmp_path):
    test = dataset_of(tmp_path / "test.h5", sampled(LADDER, 10, 3, seed=1))
    metrics = evaluate(model, test, energies=3)
    assert metrics.seen_in_training == 0
    assert metrics.rdm1_rmse < 5e-5
    assert 1 / 3 < metrics.estimated_rmse / metrics.rdm1_rmse < 3
    assert metrics.trace_rmse < 1e-7
    assert metrics.energy_rmse_kcal_mol < 1e-3


def test_held_out_rows_are_scored_and_not_trained_on(model, data):
    (metrics,) = model.info.metrics
    assert (metrics.conformations, metrics.seen_in_training, model.info.datasets[0].rows) == (4, 0, 16)
    assert evaluate(model, data).seen_in_training == 16


def test_a_model_of_few_rows_knows_its_error_on_new_conformations(data):
    model = trained(data, holdout=17)
    assert 1 / 3 < model.info.training_rmse / model.info.metrics[0].rdm1_rmse < 3


def test_the_memory_that_training_asks_for_counts_every_row(data):
    few, more, most = (check_training([data], TrainingSpec(max_conformations=n)).cost for n in (4, 8, 12))
    assert few.memory_bytes < more.memory_bytes < most.memory_bytes


def test_a_saved_model_predicts_the_same(model, tmp_path):
    model.save(tmp_path / "model.h5")
    (chain,) = sampled(LADDER, 8, 1, seed=2)
    assert (
        predict(load_model(tmp_path / "model.h5"), chain).rdm1.values == predict(model, chain).rdm1.values
    ).all()
    assert read_info(tmp_path / "model.h5") == model.info


def test_datasets_must_be_alike(data, tmp_path):
    other = dataset_of(
        tmp_path / "other.h5", sampled(LADDER, 2, 2, seed=0), Level(method="hf", basis="6-31g")
    )
    with pytest.raises(InputError, match=r"datasets\[1\].*level"):
        trained(data, other)
    with pytest.raises(InputError, match=r"settings.scheme.*paper"):
        trained(data, settings={"scheme": "whole"})


def test_a_polymer_that_is_not_nearsighted_is_reported(model, tmp_path):
    blocks = {name: [["H", 0, 0, 0]] for name in LADDER.blocks}
    joins = [[left, right, 1.0] for left, right in LADDER.joins]
    metal = Family(**LADDER.model_dump() | {"name": "metal", "blocks": blocks, "nominal_distances": joins})
    warnings = trained(dataset_of(tmp_path / "metal.h5", sampled(metal, 7, 6, seed=0))).info.warnings
    assert "not nearsighted" in warnings[0]
    assert "fits badly" in warnings[-1]
    assert model.info.warnings == []


def copolymer(inner, seed):
    return sampled(COPOLYMER, ["L", *inner, "R"], 1, seed)[0]


def test_a_copolymer_model_predicts_new_sequences(tmp_path):
    random = np.random.default_rng(0)
    chains = [copolymer(random.choice(["A", "B"], 8).tolist(), seed) for seed in range(40)]
    model = trained(dataset_of(tmp_path / "random.h5", chains))
    chain = copolymer("AABBBABAAABBAB", seed=99)
    result = predict(model, chain)
    error = rmse(result.rdm1.dense(), run_reference(chain, HF).rdm1)
    assert error < 1e-4
    assert 1 / 3 < result.summary["estimated_rmse"] / error < 3


def test_unseen_neighbours_are_refused_and_unseen_surroundings_raise_the_estimate(tmp_path):
    alternating = trained(dataset_of(tmp_path / "abab.h5", [copolymer("AB" * 4, seed) for seed in range(8)]))
    with pytest.raises(InputError, match=r"sequence\[1\].*never saw A between L and A"):
        predict(alternating, copolymer("AABB" * 2, 0), extrapolate=True)

    seen = ["AAABAAABAA", "AAAAAAAAAA", "AABAAABAAA"]
    chains = [copolymer(inner, seed) for seed, inner in enumerate(seen * 6)]
    model = trained(dataset_of(tmp_path / "sparse.h5", chains))
    familiar, unfamiliar = (
        predict(model, Chain.build(COPOLYMER, ["L", *inner, "R"])).summary["estimated_rmse"]
        for inner in (seen[0], "AAABAABAAA")
    )
    assert unfamiliar > 3 * familiar


@pytest.mark.parametrize("name", ["polyethylene", "polyamide", "polyproline2"])
def test_shipped_models_give_valid_matrices(name):
    model = shipped_model(name)
    (chain,) = sampled(model.family, {"polyethylene": 20, "polyamide": 6, "polyproline2": 9}[name], 1, seed=3)
    result = predict(model, chain)
    density, mol = result.rdm1.dense(), result.molecule()
    metric = mol.intor_symmetric("int1e_ovlp")
    assert np.vdot(density, metric) == pytest.approx(mol.nelectron, abs=1e-6)
    assert result.summary["trace"] == pytest.approx(np.vdot(density, metric), abs=1e-8)
    assert np.abs(density @ metric @ density - 2 * density).max() < 3e-5
    assert (density == density.T).all()


def test_shipped_models_are_small():
    sizes = {name: path.stat().st_size for name, path in shipped_models().items()}
    assert sizes.pop("polyethylene-ccsd") < 40e6 and sum(sizes.values()) < 50e6


@pytest.mark.parametrize("purify", [True, False])
def test_windows_change_nothing(purify, monkeypatch):
    model, (chain,) = shipped_model("polyethylene"), sampled(POLYETHYLENE, 45, 1, seed=4)
    whole = predict(model, chain, purify)
    monkeypatch.setattr(stream, "_WINDOW", 25)
    windowed = predict(model, chain, purify)
    np.testing.assert_allclose(windowed.rdm1.values, whole.rdm1.values, atol=2e-6)
    assert windowed.summary["trace"] == pytest.approx(whole.summary["trace"], abs=1e-6 if purify else 1e-4)
    assert windowed.summary["estimated_rmse"] == pytest.approx(whole.summary["estimated_rmse"], rel=1e-4)
    assert windowed.summary["worst_block"]["blocks"] == whole.summary["worst_block"]["blocks"]


def test_a_batch_is_its_conformations_one_by_one(tmp_path):
    model, chains = shipped_model("polyethylene"), sampled(POLYETHYLENE, 8, 3, seed=5)
    conformations = np.array([chain.distances for chain in chains])
    spec = PredictionSpec(
        monomers=8, conformations=conformations.tolist(), purify=False, properties=["dipole"]
    )
    summary = run_prediction(model, spec, tmp_path / "batch.h5").summary
    layout, values = raw_rdm1s(model, chains[0], conformations)
    with ResultFile(tmp_path / "batch.h5") as file:
        for row, chain in enumerate(chains):
            single = predict(model, chain, purify=False, properties=["dipole"])
            np.testing.assert_allclose(file.tensor("rdm1", row).dense(), single.rdm1.dense(), atol=2e-6)
            np.testing.assert_allclose(
                BlockSparse(layout, values[row]).dense(), single.rdm1.dense(), atol=2e-6
            )
            assert summary["dipole_debye"][row] == pytest.approx(single.summary["dipole_debye"], abs=1e-2)


def test_the_worst_block_spans_the_strained_bond():
    model, chain = shipped_model("polyethylene"), Chain.build(POLYETHYLENE, 30)
    summaries = []
    for strain in (0, -0.15, -0.25):
        chain.distances[40] = chain.nominal[40] * (1 + strain)
        summaries.append(predict(model, chain).summary)
    assert summaries[0]["estimated_rmse"] < summaries[1]["estimated_rmse"] < summaries[2]["estimated_rmse"]
    worst = summaries[2]["worst_block"]
    first, last = worst["blocks"]
    assert first <= 40 < last < first + 10
    assert worst["estimated_rmse"] > 10 * summaries[2]["estimated_rmse"]


@pytest.mark.parametrize(
    ("where", "factor", "message"),
    [
        (5, 0.1, r"distances\[5\].*outside the model's range of 0.9\d+ to 1.6\d+ Å"),
        (5, 1.89, r"distances\[5\].*ångström"),
        (slice(None), 1.2, r"mean strain of \+20.0%"),
    ],
)
def test_geometries_out_of_range_are_refused_unless_asked_for(where, factor, message):
    info, distances = shipped_model("polyethylene").info, Chain.build(POLYETHYLENE, 9).nominal
    distances[where] *= factor
    with pytest.raises(InputError, match=message):
        check_prediction(info, PredictionSpec(monomers=9, distances=distances.tolist()))
    assert check_prediction(info, PredictionSpec(monomers=9, distances=distances.tolist(), extrapolate=True))


def test_ordinary_sampling_of_a_very_long_chain_is_in_range():
    for name, monomers in (("polyethylene", 10_000), ("polyamide", 3333), ("polyproline2", 9999)):
        model = shipped_model(name)
        chain = Chain.build(model.family, monomers)
        spec = PredictionSpec(monomers=monomers, distances=chain.sample(1, seed=6)[0].tolist())
        assert check_prediction(model.info, spec).disk_bytes > 1e8


def test_a_chain_too_short_is_refused_with_the_shortest_served():
    with pytest.raises(InputError, match=r"shortest chain.* 7 monomers"):
        predict(shipped_model("polyethylene"), Chain.build(POLYETHYLENE, 3))
