import numpy as np
import pytest
from pydantic import ValidationError

from polyrdm.chain import Chain, ChainSpec, check_family
from polyrdm.errors import InputError
from polyrdm.family import Family, builtin_families
from polyrdm.level import Level
from polyrdm.level.molecule import molecule
from tests.library.polymers import POLYETHYLENE


@pytest.mark.parametrize(
    ("name", "monomers", "blocks", "orbitals"),
    [("polyethylene", 7, 14, 256), ("polyamide", 3, 20, 426), ("polyproline2", 9, 20, 1092)],
)
def test_the_papers_chains(name, monomers, blocks, orbitals):
    chain = Chain.build(builtin_families()[name], monomers)
    assert (len(chain), molecule(chain, Level()).nao) == (blocks, orbitals)


def test_nominal_polyethylene_has_alkane_bond_lengths():
    chain = Chain.build(POLYETHYLENE, 4)
    carbons = chain.coordinates[np.array(chain.elements) == "C"]
    assert np.linalg.norm(np.diff(carbons, axis=0), axis=1) == pytest.approx(1.533, abs=1e-3)


def test_sampling_is_five_percent_wide_and_extends():
    chain = Chain.build(POLYETHYLENE, 7)
    strains = chain.sample(2000, seed=1) / chain.nominal - 1
    assert (strains.mean(), strains.std()) == pytest.approx((0, 0.05), abs=1e-3)
    assert (chain.sample(5, seed=1) == chain.sample(9, seed=1)[:5]).all()


def test_names_in_any_case():
    assert Chain.build(POLYETHYLENE, ["ch3_l", "Ch2_a", "CH2_B", "ch3_r"]).sequence == POLYETHYLENE.sequence(
        2
    )


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"sequence": ["CH3_L", "CF2", "CH3_R"]}, r"sequence\[1\].*no block 'CF2'.*CH2_A"),
        ({"sequence": ["CH3_L", "CH2_B", "CH3_R"]}, r"sequence\[1\].*cannot follow CH3_L; CH2_A can"),
        ({"sequence": ["CH2_A", "CH2_B"]}, "not capped"),
        ({"monomers": 1}, "monomers.*2, 3, 4"),
        ({"monomers": 90_000}, "limit"),
        ({"monomers": 2, "distances": [1.3]}, "4 blocks need 3 distances, not 1"),
        ({"monomers": 2, "sequence": []}, "exactly one"),
    ],
)
def test_bad_chains_are_refused(spec, message):
    with pytest.raises(InputError, match=message):
        ChainSpec(**spec).build(POLYETHYLENE)


@pytest.mark.parametrize("distance", [np.nan, np.inf, -1.0, 0.0])
def test_bad_distances_are_named(distance):
    with pytest.raises(InputError, match=r"distances\[1\].*nominal is 1.282"):
        Chain.build(POLYETHYLENE, 2, [1.3, distance, 1.3])


def test_polyproline_comes_in_turns_of_three():
    with pytest.raises(InputError, match="3, 6, 9"):
        Chain.build(builtin_families()["polyproline2"], 10)


def atoms_family(**changes):
    blocks = {"L": [["H", 0, 0, 0]], "X": [["H", 0, 0, 0]], "R": [["H", 0, 0, 0]]}
    joins = [["L", "X", 1.0], ["X", "X", 1.0], ["X", "R", 1.0]]
    given = {"start": "L", "repeat": ["X"], "end": "R", "blocks": blocks, "nominal_distances": joins}
    return Family(name="atoms", **given | {"blocks": blocks | changes.pop("blocks", {})} | changes)


def test_open_shells_and_overlapping_neighbours_are_refused():
    with pytest.raises(InputError, match="3 electrons"):
        Chain.build(atoms_family(), 1)
    with pytest.raises(InputError, match=r"distances\[2\].*overlap"):
        Chain.build(atoms_family(), 2, [1, 1, 0.1])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"blocks": {"X": [["Xx", 0, 0, 0]]}}, "not an element"),
        (
            {"blocks": {"X": [["H", 0, 0, 0], ["H", 0.1, 0, 0]]}},
            r"1 \(H of X\) and atom 2 \(H of X\) overlap",
        ),
        ({"blocks": {"R": [["H", 0, 0, -0.9]]}}, r"\(H of X\) and atom 3 \(H of R\) overlap"),
        ({"repeat": ["Y"]}, "Y is not a block"),
        ({"nominal_distances": [["L", "X", 1.0], ["X", "R", 1.0]]}, r"needs \[X, X"),
    ],
)
def test_bad_families_are_refused(changes, message):
    with pytest.raises((ValidationError, InputError), match=message):
        check_family(atoms_family(**changes))
