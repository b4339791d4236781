import numpy as np
import pytest

from polyrdm.axial.descriptor import Descriptor
from polyrdm.chain import Chain
from polyrdm.errors import InputError
from polyrdm.evaluation import evaluate
from polyrdm.level import Level
from polyrdm.prediction import predict
from polyrdm.reference import run_reference
from tests.library.polymers import HF, LADDER, dataset_of, sampled, trained


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return dataset_of(tmp_path_factory.mktemp("paper") / "train.h5", sampled(LADDER, 5, 70, seed=0))


@pytest.fixture(scope="module")
def model(data):
    return trained(data, method="paper", settings={"r_c": 3})


def test_the_descriptor_has_the_papers_terms():
    distances = np.array([2.0, 3, 5, 7, 11])
    features = Descriptor.of_paper(6, quadratic_spread=3, cubic_spread=2).features(distances[:, None]).ravel()
    assert {1, 2, 2 * 7, 3 * 11, 2 * 3 * 5, 5 * 11 * 11, 7**3} <= set(features)
    assert not {2 * 11, 2 * 2 * 7, 2**4} & set(features)
    assert len(set(features)) == len(features) == 1 + 5 + 14 + 22


def test_a_block_is_plain_least_squares_on_its_environment(data, model):
    # Blocks 0 and 1 have their midpoint at 0.5, so r_c = 3 takes blocks 0 to 3, and three distances.
    def terms(distances):
        padded = np.column_stack([np.ones(len(distances)), distances[:, :3] - 1.7])
        return np.einsum("ni,nj,nk->nijk", padded, padded, padded).reshape(len(padded), -1)

    targets = np.array([data.rdm1(row)[0, 2] for row in range(len(data))])
    coefficients = np.linalg.lstsq(terms(data.parts[0].geometries), targets)[0]
    (chain,) = sampled(LADDER, 8, 1, seed=1)
    expected = terms(chain.distances[None]) @ coefficients
    assert predict(model, chain).rdm1.dense()[0, 2] == pytest.approx(expected[0], abs=1e-6)


def test_it_transfers_to_a_longer_chain_within_its_range(model):
    (chain,) = sampled(LADDER, 9, 1, seed=2)
    result, exact = predict(model, chain), run_reference(chain, HF).rdm1
    assert not result.summary["purified"]
    assert np.ptp(result.rdm1.layout.places, axis=1).max() == 4
    assert np.abs(result.rdm1.dense() - exact).max() < 2e-3


def test_too_few_rows_are_refused_with_the_cure(data):
    with pytest.raises(InputError, match=r"10 rows are too few.*at least \d+.*leave out"):
        trained(data, method="paper", max_conformations=10)


def test_rows_that_do_not_vary_independently_are_refused(tmp_path):
    chain = Chain.build(LADDER, 2)
    data = dataset_of(tmp_path / "scan.h5", [chain.at(chain.nominal * s) for s in np.linspace(0.9, 1.1, 25)])
    with pytest.raises(InputError, match="do not vary independently"):
        trained(data, method="paper")


def test_unseen_environments_are_refused(data, model):
    whole = trained(
        data, method="paper", settings={"scheme": "whole", "quadratic_spread": 1, "cubic_spread": 0}
    )
    assert evaluate(whole, data).seen_in_training == len(data)
    with pytest.raises(InputError, match="never saw the environment"):
        predict(whole, Chain.build(LADDER, 6))
    with pytest.raises(InputError, match=r"shortest chain.*4 monomers"):
        predict(model, Chain.build(LADDER, 2))


def test_the_ccsd_model_lacks_10_of_2712_blocks_as_in_the_paper(tmp_path):
    level = Level(method="ccsd", basis="sto-3g")
    data = dataset_of(tmp_path / "ccsd.h5", sampled(LADDER, 5, 28, seed=0), level, cumulant_range=5)
    model = trained(data, method="paper", settings={"quadratic_spread": 0, "cubic_spread": 0})
    test = dataset_of(tmp_path / "test.h5", sampled(LADDER, 6, 1, seed=1), level)
    summary = predict(model, test.chain(0)).summary
    assert (summary["zero_cumulant_blocks"], summary["cumulant_blocks"]) == (10, 2712)
    assert evaluate(model, test).cumulant_rmse < np.sqrt(np.mean(test.cumulant(0).dense() ** 2)) / 10
    with pytest.raises(InputError, match="only to range 5"):
        trained(data, settings={"r_q": 6})
