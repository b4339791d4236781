import numpy as np
import pytest

from polyrdm.axial import stream
from polyrdm.evaluation import evaluate
from polyrdm.prediction import predict
from polyrdm.sparse.natural_orbitals import natural_orbitals
from tests.library.polymers import CCSD, LADDER, dataset_of, rmse, sampled, trained


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("ccsd") / "train.h5"
    return trained(dataset_of(path, sampled(LADDER, 4, 12, seed=0), CCSD), settings={"cumulant_r_q": 4})


@pytest.fixture(scope="module")
def test(tmp_path_factory):
    return dataset_of(tmp_path_factory.mktemp("ccsd") / "test.h5", sampled(LADDER, 6, 1, seed=1), CCSD)


def test_a_longer_chain_agrees_with_ccsd(model, test):
    metrics, result = evaluate(model, test, energies=1), predict(model, test.chain(0))
    assert metrics.energy_rmse_kcal_mol < 0.05
    assert metrics.cumulant_rmse == pytest.approx(rmse(result.cumulant.dense(), test.cumulant(0).dense()))
    assert metrics.cumulant_rmse < rmse(0, test.cumulant(0).dense()) / 10


@pytest.mark.parametrize("purify", [True, False])
def test_the_sum_rules_hold_when_purified_and_are_reported_either_way(model, test, purify):
    result = predict(model, test.chain(0), purify)
    density, cumulant, metric = (
        result.rdm1.dense(),
        result.cumulant.dense(),
        result.molecule().intor("int1e_ovlp"),
    )
    full = (
        cumulant + np.einsum("pq,rs->pqrs", density, density) - np.einsum("ps,rq->pqrs", density, density) / 2
    )
    pairs = np.einsum("pqrs,pq,rs", full, metric, metric)
    residual = rmse(np.einsum("pqrs,rs", cumulant, metric), density @ metric @ density / 2 - density)
    assert result.summary["rdm2_trace"] == pytest.approx(pairs, abs=1e-8)
    assert result.summary["contraction_residual"] == pytest.approx(residual, rel=1e-3)
    assert (abs(pairs - 24 * 23) < 1e-6) == purify
    if purify:
        assert np.vdot(density, metric) == pytest.approx(24, abs=1e-8)
        assert residual < rmse(cumulant, test.cumulant(0).dense())
        occupations = natural_orbitals(density, metric)[0]
        assert 0 <= occupations.min() < occupations.max() <= 2


def test_windows_change_nothing(model, monkeypatch):
    (chain,) = sampled(LADDER, 20, 1, seed=2)
    whole = predict(model, chain)
    monkeypatch.setattr(stream, "_CORRELATED_WINDOW", 11)
    monkeypatch.setattr(stream, "_CUMULANT_ELEMENTS", 1)
    windowed = predict(model, chain)
    np.testing.assert_allclose(windowed.rdm1.values, whole.rdm1.values, atol=2e-6)
    np.testing.assert_allclose(windowed.cumulant.values, whole.cumulant.values, atol=2e-6)
    assert windowed.summary["rdm2_trace"] == pytest.approx(80 * 79, abs=1e-6)
