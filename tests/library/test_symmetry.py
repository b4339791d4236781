import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import block_diag

from polyrdm.axial.symmetry import find_symmetries, operations
from polyrdm.chain import Chain
from polyrdm.family import builtin_families
from polyrdm.level import Level
from polyrdm.level.molecule import molecule
from polyrdm.models import shipped_model
from polyrdm.prediction import predict
from tests.library.polymers import COPOLYMER, POLYETHYLENE, rmse


def test_symmetries_are_found_from_the_geometry():
    counts = {name: len(find_symmetries(family)) for name, family in builtin_families().items()}
    assert counts == {"polyethylene": 4, "polyamide": 1, "polyproline2": 3}
    assert [matrix[2, 2] for matrix in find_symmetries(COPOLYMER)] == [1, -1]


@pytest.mark.parametrize("level", [Level(basis="cc-pvtz"), Level(cartesian=True)], ids=str)
@pytest.mark.parametrize("name", ["polyethylene", "polyproline2"])
def test_orbital_maps_carry_pyscfs_integrals_onto_those_of_the_image(name, level):
    family = builtin_families()[name]
    pair = family.repeat[:2]
    for operation in operations(family, find_symmetries(family)):
        before, after = (
            molecule(Chain(family, blocks, np.array([1.4])), level).intor("int1e_kin")
            for blocks in (pair, operation.apply(pair))
        )
        maps = [operation.orbital_map(family, level, block) for block in pair]
        turn = block_diag(*maps)
        if operation.reverses:
            turn = np.roll(turn, -len(maps[0]), axis=0)
        np.testing.assert_allclose(turn.T @ after @ turn, before, atol=1e-6)


@settings(derandomize=True, deadline=None, max_examples=5)
@given(st.integers(7, 12), st.integers(0, 1000))
def test_a_reversed_chain_gets_the_mirrored_matrix(monomers, seed):
    model, chain = shipped_model("polyethylene"), Chain.build(POLYETHYLENE, monomers)
    (distances,) = chain.sample(1, seed)
    forwards, backwards = (predict(model, chain.at(d)) for d in (distances, distances[::-1]))
    # Mulliken populations do not depend on how the orbitals are turned.
    populations = [
        np.add.reduceat(
            (r.rdm1.dense() * r.molecule().intor("int1e_ovlp")).sum(axis=1), r.rdm1.layout.starts[:-1]
        )
        for r in (forwards, backwards)
    ]
    assert rmse(populations[0], populations[1][::-1]) < 2e-5 < 1e-3 < rmse(*populations)
