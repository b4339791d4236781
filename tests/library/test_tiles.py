"""Products of tiled matrices and the projector, against dense linear algebra."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg

from polyrdm.errors import CalculationError
from polyrdm.sparse.compiled import kernel_threads
from polyrdm.sparse.inverse_factor import inverse_factor
from polyrdm.sparse.products import applied, measured, product
from polyrdm.sparse.projection import expanded
from polyrdm.sparse.tile_kernels import SIDE
from polyrdm.sparse.tiles import Tiles


def decaying(tiles, length, seed):
    steps = np.arange(tiles * SIDE)
    matrix = np.random.default_rng(seed).normal(size=(len(steps), len(steps)))
    return (matrix + matrix.T) * np.exp(-abs(steps[:, None] - steps) / length) / np.sqrt(2 * length)


def tiled(matrix):
    count, every = len(matrix) // SIDE, np.arange(len(matrix))
    found = Tiles.zeros(
        abs(matrix).reshape(count, SIDE, count, SIDE).max(axis=(1, 3)) > 1e-12, SIDE, np.float32
    )
    found.add(every, every, matrix / 2)
    found.complete()
    return measured(found)


def dense(matrix):
    every = np.arange(len(matrix.slots) * SIDE)
    return matrix.values.flat[Tiles(matrix.values, matrix.slots).places(every[:, None], every)].astype(float)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(tiles=st.integers(1, 7), length=st.floats(2, 60), threads=st.integers(1, 2), seed=st.integers(0, 99))
def test_products_are_the_dense_ones(tiles, length, threads, seed):
    a, b = decaying(tiles, length, seed), decaying(tiles, 5, seed + 1)
    vectors = np.random.default_rng(seed).normal(size=(len(a), SIDE)).astype(np.float32)
    with kernel_threads(threads) as pool:
        plain = product([tiled(a), tiled(b)], 1e-5, pool)
        three = product([plain, tiled(a)], 1e-5, pool, symmetric=True, scale=-2, plus=tiled(b), share=3)
        turned = product([plain.transposed, tiled(b), plain], 1e-5, pool, symmetric=True)
        image = applied(vectors, plain, 0, pool)
    assert dense(plain) == pytest.approx(a @ b, abs=2e-5)
    assert dense(three) == pytest.approx(3 * b - 2 * a @ b @ a, abs=1e-4)
    assert dense(turned) == pytest.approx(b @ a @ b @ a @ b, abs=5e-4)
    assert image == pytest.approx(b @ a @ vectors, abs=1e-4)


def test_the_inverse_factor_makes_the_overlap_a_unit():
    overlap = np.eye(30 * SIDE) + decaying(30, 200, 0) / 8
    with kernel_threads(2) as pool:
        factor = dense(inverse_factor(tiled(overlap), 1e-6, pool))
    assert abs(factor @ overlap @ factor.T - np.eye(len(overlap))).max() < 1e-5
    with kernel_threads(1) as pool, pytest.raises(CalculationError, match="dependent"):
        inverse_factor(tiled(decaying(2, 5, 0)), 1e-6, pool)


@pytest.mark.parametrize("gap", [0.3, 0.02, 0])
def test_the_projector_and_the_gap_are_those_of_diagonalising(gap, monkeypatch):
    """Two levels lie alone inside a wider gap, as those of a chain's ends may."""
    monkeypatch.setattr("polyrdm.sparse.aside.LEAST_BYTES", 0)
    size, filled = 8 * SIDE, 120
    levels = np.concatenate(
        [np.linspace(-10, -0.3, filled - 1), [-gap / 2, gap / 2], np.linspace(0.3, 3, size - filled - 1)]
    )
    upper, root = np.triu(decaying(8, 3, 1)), np.eye(size) + decaying(8, 3, 2) / 10
    inverse = root @ linalg.expm((upper - upper.T) / 2)
    fock, overlap = inverse * np.random.default_rng(0).permutation(levels) @ inverse.T, inverse @ inverse.T
    with kernel_threads(2) as pool:
        try:
            found = expanded(tiled(fock), tiled(overlap), filled, pool)
        except CalculationError:
            assert gap == 0
            return
    assert found.gap == pytest.approx(gap, abs=2e-3)
    if gap:
        orbitals = linalg.eigh(fock, overlap)[1][:, :filled]
        assert np.linalg.norm(dense(found.rdm1) - 2 * orbitals @ orbitals.T) < 2 * np.sqrt(found.squares)
