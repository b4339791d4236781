"""The local energy model, and the jobs built on it."""

from itertools import product

import h5py
import numpy as np
import pytest
from pyscf import scf

from polyrdm.axial.energy.model import EnergyFit
from polyrdm.chain import Chain
from polyrdm.errors import CalculationError, InputError
from polyrdm.evaluation import KCAL_MOL_PER_HARTREE
from polyrdm.family import Family
from polyrdm.level.molecule import molecule
from polyrdm.mechanics import (
    NANONEWTONS,
    ScanSpec,
    energies,
    relax,
    run_relaxation,
    scan,
)
from polyrdm.properties import local_energy
from polyrdm.properties.whole import axial_gradient
from polyrdm.requests import BatchSpec, RelaxationSpec
from polyrdm.result.file import ResultFile


def samples(dataset, count=None):
    return dataset.chain(0), dataset.parts[0].geometries[:count], dataset.energies[:count]


def hartree_fock(chain, level):
    field = scf.RHF(molecule(chain, level)).density_fit(level.auxbasis).run()
    return field, axial_gradient(chain, field.Gradients().kernel())


def test_two_lengths_give_the_absolute_energy_and_gradient_of_a_third(alkane_model, sampled):
    test = sampled("polyethylene", 5, 2)
    found = energies(alkane_model, BatchSpec(monomers=5, conformations=test.parts[0].geometries.tolist()))
    assert found["local_energy"] == pytest.approx(test.energies, abs=0.1 / KCAL_MOL_PER_HARTREE)
    assert found["local_gradient"][0] == pytest.approx(hartree_fock(test.chain(0), test.level)[1], abs=1e-3)


def test_one_length_gives_no_absolute_energy_for_another(sampled):
    model = EnergyFit.fit([samples(short := sampled("polyethylene", 3, 24))])
    assert local_energy(short.chain(0), model)["local_energy"] == pytest.approx(short.energies[0], abs=1e-4)
    longer = sampled("polyethylene", 4, 6)
    found = local_energy(longer.chain(0), model, longer.parts[0].geometries)
    assert found["local_energy"] == [None] * 6
    assert "another length" in found["local_energy_note"][0]
    assert np.std(found["local_strain_energy"] - longer.energies) < 0.1 / KCAL_MOL_PER_HARTREE


def test_a_reversed_chain_has_the_same_energy_and_the_gradient_is_its_slope(alkane_model):
    chain = Chain.build(alkane_model.family, 200)
    surface, (distances, direction) = alkane_model.energy.surface(chain), chain.sample(2, seed=0)
    energy, gradient = surface(distances)
    assert surface(distances[::-1])[0] == pytest.approx(energy, abs=1e-12)
    step = 1e-5 * (direction - chain.nominal)
    assert surface(distances + step)[0] - surface(distances - step)[0] == pytest.approx(
        2 * gradient @ step, rel=1e-6
    )


def test_a_copolymer_of_springs_is_learnt_and_unseen_joins_are_refused(tmp_path):
    blocks = {"A": [("He", 0, 0, 0)], "B": [("Ne", 0, 0, 0)], "C": [("Ar", 0, 0, 0)]}
    joins = [(*pair, 3.0) for pair in product(blocks, repeat=2)]
    family = Family(name="springs", start="A", repeat=["B"], end="A", blocks=blocks, nominal_distances=joins)

    def rows(word, count):
        chain = Chain.build(family, word)
        distances, heavy = chain.sample(count, seed=len(word)), np.array([name == "B" for name in word], int)
        stiffness = 0.1 + 0.05 * (heavy[1:] + heavy[:-1])
        return chain, distances, (distances - 3.1) ** 2 @ stiffness - 2.9 * len(word) - 125 * heavy.sum()

    with h5py.File(tmp_path / "energy.h5", "w") as file:
        EnergyFit.fit([rows("ABBA", 25), rows("AABAA", 25), rows("ABBBBA", 25), rows("AAABABA", 25)]).save(
            file
        )
        model = EnergyFit.load(file)
    chain, distances, expected = rows("ABAABBBABAABBA", 3)
    assert local_energy(chain, model, distances)["local_energy"] == pytest.approx(expected, abs=1e-4)
    with pytest.raises(InputError, match="no training chain joins A and C"):
        model.surface(Chain.build(family, "AACA"))


def test_one_row_fits_but_gives_nothing(sampled):
    dataset = sampled("polyethylene", 3, 24)
    assert EnergyFit.fit([samples(dataset, 2)]).rmse > 100 * EnergyFit.fit([samples(dataset)]).rmse
    with pytest.raises(InputError, match="too few rows"):
        EnergyFit.fit([samples(dataset, 1)]).surface(dataset.chain(0))


@pytest.mark.parametrize("load", [{}, {"tension_nn": 2.0}, {"length": 6.3}])
def test_pyscf_finds_the_relaxed_chain_in_balance(alkane_model, tmp_path, load):
    found = run_relaxation(alkane_model, RelaxationSpec(monomers=3, **load), tmp_path / "result.h5").summary
    assert {name: found[name] for name in load} == pytest.approx(load, abs=1e-7)
    with ResultFile(tmp_path / "result.h5") as file:
        result = file.result()
    field, gradient = hartree_fock(result.chain, result.level)
    assert gradient == pytest.approx(found["tension_nn"] / NANONEWTONS, abs=5e-4)
    assert result.rdm1.dense() == pytest.approx(field.make_rdm1(), abs=1e-3)


def test_a_long_chain_relaxes_to_one_tension(alkane_model):
    chain, tension = relax(alkane_model, Chain.build(alkane_model.family, 2000), length=5200.0)
    assert chain.distances.sum() == pytest.approx(5200)
    assert alkane_model.energy.surface(chain)(chain.distances)[1] == pytest.approx(
        tension / NANONEWTONS, abs=1e-7
    )


def test_a_scans_work_is_its_change_in_energy(alkane_model):
    found = scan(alkane_model, ScanSpec(monomers=6, strains=np.linspace(-0.02, 0.05, 29).tolist()))
    work = np.trapezoid(found["force_nn"], found["length"]) / NANONEWTONS
    assert work == pytest.approx(found["local_energy"][-1] - found["local_energy"][0], rel=2e-3)
    assert np.diff(found["force_nn"]).min() > 0


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"length": 20.0}, "length: a strain of .* outside the model's range; give"),
        ({"tension_nn": 50.0}, "tension_nn: .* model's range"),
        ({"tension_nn": -60.0}, "tension_nn: .* model's range"),
        ({"tension_nn": 1.0, "length": 9.0}, "either length or tension_nn"),
        ({"family": "polyamide"}, "the model is of polyethylene"),
    ],
)
def test_a_relaxation_stays_within_the_models_range(alkane_model, tmp_path, fields, message):
    with pytest.raises(InputError, match=message):
        run_relaxation(alkane_model, RelaxationSpec(monomers=4, **fields), tmp_path / "result.h5")
    assert not list(tmp_path.iterdir())


def test_a_scan_stays_within_the_models_range(alkane_model):
    with pytest.raises(InputError, match=r"strains\[1\]: a strain of \+5 is outside"):
        scan(alkane_model, ScanSpec(monomers=4, strains=[0.0, 5.0]))


def test_a_chain_that_would_fly_apart_has_no_free_minimum(ladder_model):
    with pytest.raises(CalculationError, match="no minimum"):
        relax(ladder_model, Chain.build(ladder_model.family, 10))
