"""Block-sparse and banded storage, overlaps and purification, against dense algebra and PySCF."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from polyrdm.axial.overlap import overlap, trace
from polyrdm.chain import Chain
from polyrdm.errors import CalculationError
from polyrdm.family import builtin_families
from polyrdm.level import Level
from polyrdm.level.molecule import block_sizes, molecule
from polyrdm.reference import run_reference
from polyrdm.result import Result
from polyrdm.result.file import ResultFile
from polyrdm.sparse import INDEX_SYMMETRIES, BlockSparse, Layout
from polyrdm.sparse.band import TILE, Band
from polyrdm.sparse.natural_orbitals import nearest_idempotent
from polyrdm.sparse.purification import purify
from tests.library.polymers import HF, LADDER, POLYETHYLENE, sampled

seeded = settings(derandomize=True, deadline=None, max_examples=20)


def symmetric(size, rank, seed):
    tensor = np.random.default_rng(seed).normal(size=(size,) * rank)
    return sum(tensor.transpose(axes) for axes in INDEX_SYMMETRIES[rank])


@seeded
@given(st.lists(st.integers(1, 3), min_size=2, max_size=5), st.sampled_from([2, 4]), st.integers(0, 4))
def test_a_band_keeps_exactly_the_elements_in_range(sizes, rank, reach):
    dense = symmetric(sum(sizes), rank, seed=reach)
    owners = np.repeat(np.arange(len(sizes)), sizes)[np.indices(dense.shape)]
    expected = np.where(np.ptp(owners, axis=0) <= reach, dense, 0)
    tensor = BlockSparse.from_dense(dense, Layout.band(sizes, rank, reach))
    np.testing.assert_allclose(tensor.dense(), expected, atol=1e-14)
    assert tensor.layout.copies @ np.diff(tensor.layout.offsets) == np.count_nonzero(expected)


@seeded
@given(st.integers(2, 3), st.integers(0, 5), st.lists(st.integers(0, 3), min_size=4, max_size=4))
def test_result_files_give_back_what_was_saved(tmp_path_factory, monomers, reach, place):
    (chain,), level = sampled(LADDER, monomers, 1, seed=reach), Level(method="ccsd", basis="sto-3g")
    sizes, path = block_sizes(chain, level), tmp_path_factory.mktemp("result") / "result.h5"
    tensors = [
        BlockSparse.from_dense(symmetric(sum(sizes), n, 0), Layout.band(sizes, n, reach)) for n in (2, 4)
    ]
    Result(chain, level, *tensors, summary={"trace": 1.5}).save(path)
    with ResultFile(path) as file:
        result, block = file.result(), file.block("cumulant", tuple(place))
    assert (result.chain.distances == chain.distances).all()
    assert (result.level, result.summary) == (level, {"trace": 1.5})
    assert (result.rdm1.dense() == tensors[0].dense()).all()
    np.testing.assert_allclose(block, tensors[1].dense()[tensors[1].layout.slices(place)], atol=1e-14)


@seeded
@given(st.integers(5, 60), st.integers(0, 12), st.integers(0, 12))
def test_banded_products_match_dense_ones(blocks, first_reach, second_reach):
    first, second = (
        BlockSparse.from_dense(symmetric(17 * blocks, 2, reach), Layout.band([17] * blocks, 2, reach))
        for reach in (first_reach, second_reach)
    )
    left, right = Band.of(first), Band.of(second)
    product = left.times(right, left.width + right.width)
    np.testing.assert_allclose(product.dense(), first.dense() @ second.dense(), atol=1e-10)
    square = left.times(left, 0, symmetric=True).dense()
    np.testing.assert_allclose(
        square[:TILE, :TILE], (first.dense() @ first.dense())[:TILE, :TILE], atol=1e-10
    )


@pytest.mark.parametrize(
    ("name", "monomers", "level"),
    [
        ("polyethylene", 8, Level(basis="6-31+g*")),
        ("polyamide", 2, Level(cartesian=True)),
        ("polyproline2", 3, Level(basis="cc-pvdz")),
    ],
)
def test_overlap_matches_pyscf(name, monomers, level):
    chain = Chain.build(builtin_families()[name], monomers)
    chain = chain.at(chain.sample(1, seed=0, sigma=0.15)[0])
    exact = molecule(chain, level).intor("int1e_ovlp")
    np.testing.assert_allclose(overlap(chain, level).dense(), exact, atol=1e-10, rtol=0)


def test_purification_finds_the_nearest_idempotent_matrix():
    (chain,) = sampled(POLYETHYLENE, 2, 1, seed=0)
    metric, exact = overlap(chain, HF), run_reference(chain, HF).rdm1
    layout, noisy = Layout.band(block_sizes(chain, HF), 2, None), exact + 3e-3 * symmetric(len(exact), 2, 0)
    band = Band.of(BlockSparse.from_dense(noisy, layout))
    purify(band, Band.of(metric))
    np.testing.assert_allclose(band.dense(), nearest_idempotent(noisy, metric.dense()), atol=1e-8)
    assert trace(BlockSparse.from_dense(band.matrix, layout), metric) == pytest.approx(34, abs=1e-7)

    with pytest.raises(CalculationError, match="too far"):
        purify(Band.of(BlockSparse.from_dense(5 * exact, layout)), Band.of(metric))
