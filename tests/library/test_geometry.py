"""The one check of geometry, by every way in."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform
from scipy.spatial.transform import Rotation

from polyrdm.chain import Chain, check_family
from polyrdm.errors import InputError
from polyrdm.family import Family, builtin_families, read_family
from polyrdm.structure import Structure
from polyrdm.structure.checks import find_flaw
from tests.library.polymers import (
    COPOLYMER,
    ETHENE,
    FAULTS,
    POLYACETYLENE,
    POLYETHYLENE,
    POLYYNE,
    stack,
)

SOUND = [
    *builtin_families().values(),
    *[ETHENE, POLYACETYLENE, POLYYNE, COPOLYMER],
    stack(("He", 0, 0, 0), distance=3.0),
    stack(("H", 0, 0, 0), distance=0.9),
    stack(("C", 0, 0, 0), ("O", 1.13, 0, 0), distance=3.3),
    stack(("Li", 0, 0, 0), ("H", 0, 0, 1.7), distance=3.4),
]


@pytest.mark.parametrize("family", SOUND, ids=lambda family: family.name)
def test_sound_families_pass(family):
    assert check_family(family) is None


def scaled(family, factor):
    blocks = {
        name: [(element, *np.multiply(factor, xyz)) for element, *xyz in atoms]
        for name, atoms in family.blocks.items()
    }
    joins = [(*pair, factor * distance) for pair, distance in family.joins.items()]
    return Family(**family.model_dump() | {"blocks": blocks, "nominal_distances": joins})


def with_block(*atoms):
    """Polyethylene, with one more block that may stand in for CH2_A."""
    fields, distance = POLYETHYLENE.model_dump(), POLYETHYLENE.joins["CH2_A", "CH2_B"]
    joins = [*fields["nominal_distances"], ("CH2_B", "X", distance), ("X", "CH2_B", distance)]
    return Family(**fields | {"blocks": fields["blocks"] | {"X": atoms}, "nominal_distances": joins})


CARBON, FLUORINES = POLYETHYLENE.blocks["CH2_A"][0], [("F", -1.22, y, 0) for y in (1.09, -1.09)]


@pytest.mark.parametrize(
    ("family", "message"),
    [
        (read_family(FAULTS / "misplaced-hydrogen.json"), r"\(H of B\) is bonded to .* beyond its valence"),
        (scaled(POLYETHYLENE, 1 / 0.529177), "has no bond.*look like bohr"),
        (scaled(POLYETHYLENE, 0.1), "overlap.*look like nanometres"),
        (with_block(CARBON, FLUORINES[0]), r"blocks.X: .*\(C of X\) is bonded to .* valence of 4"),
        (with_block(CARBON), r"\(C of X\) is bonded to .* valence of 4"),
    ],
)
def test_absurd_families_are_refused(family, message):
    with pytest.raises(InputError, match=message):
        check_family(family)


def test_a_key_given_twice_is_refused():
    with pytest.raises(InputError, match="O: it is given twice"):
        read_family(FAULTS / "duplicate-block.json")


def test_valence_is_judged_on_the_chain_that_is_asked_for():
    check_family(with_block(CARBON, *FLUORINES))
    assert len(Chain.build(ETHENE, ["L", "R"])) == 2
    with pytest.raises(InputError, match=r"sequence: .*atom 0 \(C of L\)"):
        Chain.build(ETHENE, ["L", "L", "R"])


@pytest.mark.parametrize(
    ("distances", "message"),
    [
        ([0.128] * 3, r"atom \d+ \(. of \w+\) and atom \d+ \(. of \w+\) overlap.*nanometres"),
        ([0.05, 0.05, 1.28], r"distances\[0\].*atom 0 \(C of CH3_L\) and atom 7 \(C of CH2_B\) overlap"),
        ([0.5] * 3, "overlap"),
        ([2.42] * 3, "breaks the chain apart.*bohr"),
    ],
)
def test_absurd_distances_are_refused(distances, message):
    with pytest.raises(InputError, match=message):
        Chain.build(POLYETHYLENE, 2, distances)


def test_a_bond_may_be_stretched_on_purpose():
    assert Chain.build(POLYETHYLENE, 2, [1.28, 4.0, 1.28]).distances[1] == 4
    assert Chain.build(ETHENE, 0, [2.6]).distances[0] == 2.6


def test_a_count_may_be_numpys():
    assert len(Chain.build(POLYETHYLENE, np.int64(5))) == 10


@pytest.mark.parametrize("family", SOUND[:6], ids=lambda family: family.name)
def test_ordinary_samples_pass(family):
    chain = Chain.build(family, 0 if family == ETHENE else 30)
    assert len(chain.checked(chain.sample(300, seed=0))) == 300


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.floats(0.02, 1.5), min_size=7, max_size=7))
def test_no_close_pair_escapes_however_far_apart_its_blocks(distances):
    chain = Chain.build(POLYETHYLENE, 4).at(np.array(distances))
    gaps = squareform(pdist(chain.positions)) + 9 * np.eye(len(chain.numbers))
    gaps[*chain.bonds.T] = gaps[*chain.bonds.T[::-1]] = 9
    if gaps.min() < 0.55:
        with pytest.raises(InputError, match="overlap"):
            chain.checked([distances])
    elif min(distances) > 0.9:
        assert chain.checked([distances]).tolist() == [distances]


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(SOUND[:3]), st.integers(0, 999))
def test_neither_order_nor_frame_matters_and_any_missing_hydrogen_is_found(family, seed):
    chain, random = Chain.build(family, 3), np.random.default_rng(seed)
    order = random.permutation(len(chain.numbers))
    elements = np.take(chain.elements, order)
    positions = Rotation.random(rng=random).apply(chain.coordinates[order]) + 100 * random.normal(size=3)
    assert find_flaw(whole := Structure(elements, positions)) is None
    assert len(whole.bonds) == len(chain.bonds)
    lost = np.flatnonzero(elements == "H")[0]
    assert find_flaw(Structure(np.delete(elements, lost), np.delete(positions, lost, axis=0))) is not None


def test_a_heap_of_atoms_is_refused_without_listing_its_pairs():
    assert "overlap" in find_flaw(Structure(["C"] * 200_000, np.zeros((200_000, 3)))).message
