"""A reference is the stable closed shell, whatever it started from, or it fails."""

from dataclasses import replace

import numpy as np
import pytest
from pyscf import scf
from pyscf.tools import molden

from polyrdm.chain import Chain
from polyrdm.dataset import Dataset, write_dataset
from polyrdm.errors import CalculationError, InputError
from polyrdm.level import Level
from polyrdm.level.molecule import molecule
from polyrdm.properties import compute_properties
from polyrdm.reference import run_reference
from polyrdm.reference.mean_field import MeanField, mean_field
from polyrdm.result import Result
from tests.library.polymers import ETHENE, HF, POLYACETYLENE, POLYETHYLENE, POLYYNE, stack
from tests.marks import needs_trexio

B3LYP = Level(basis="sto-3g", grid_level=1)
OXYGEN = stack(("O", 0, 0, 0), ("O", 1.21, 0, 0), distance=3.0)


def ethene(distance, level=HF, guess=None):
    return run_reference(Chain.build(ETHENE, 0, [distance]), level, guess=guess)


def test_the_state_does_not_depend_on_the_start():
    densities = {d: scf.RHF(molecule(Chain.build(ETHENE, 0, [d]), HF)).run().make_rdm1() for d in (1.9, 2.6)}
    far = ethene(2.9).energy
    for guess in (None, *densities.values()):
        assert ethene(1.9, guess=guess).energy == pytest.approx(-76.825766, abs=1e-6)
        assert ethene(2.9, guess=guess).energy == pytest.approx(far, abs=1e-8)
        # Here the pi and sigma* levels cross: the molecule is two triplet carbenes, far below any singlet.
        with pytest.raises(CalculationError, match="not a gapped singlet"):
            ethene(2.6, guess=guess)


@pytest.mark.parametrize("level", [HF, B3LYP], ids=str)
@pytest.mark.parametrize("distance", [2.2, 2.4])
def test_pyscf_finds_no_way_down_from_a_stretched_bond(level, distance):
    found = ethene(distance, level)
    solver = MeanField(molecule(found.chain, level), level).solver.run(found.rdm1)
    assert solver.e_tot == pytest.approx(found.energy, abs=1e-7)
    assert solver.stability(return_status=True)[2]


@pytest.mark.parametrize(
    "level", [HF, B3LYP, Level(method="cam-b3lyp", basis="sto-3g", grid_level=0)], ids=str
)
@pytest.mark.parametrize(
    "chain",
    [
        Chain.build(OXYGEN, 2),
        Chain.build(OXYGEN, 2, [2.5]),
        Chain.build(OXYGEN, 3, [3.0, 7.0]),
        Chain.build(stack(("H", 0, 0, 0), ("H", 1.2, 0, 0), distance=1.2), 2),
    ],
    ids=["oxygen dimer", "close dimer", "dimer and monomer", "square of hydrogens"],
)
def test_an_open_shell_fails(chain, level):
    with pytest.raises(CalculationError, match=r"gapped singlet|saddle point|converge"):
        run_reference(chain, level)


def test_conjugated_chains_and_stretched_single_bonds_are_closed_shells():
    for chain in (
        Chain.build(POLYACETYLENE, 3, [1.234] * 5),
        Chain.build(POLYETHYLENE, 2, [1.28, 2.4, 1.28]),
    ):
        assert run_reference(chain, HF).energy == pytest.approx(
            scf.RHF(molecule(chain, HF)).kernel(), abs=1e-7
        )


def test_an_ordinary_chain_is_spared_the_analysis(tmp_path):
    run_reference(Chain.build(POLYETHYLENE, 2), B3LYP, log=tmp_path / "ordinary")
    run_reference(Chain.build(ETHENE, 0, [2.2]), B3LYP, log=tmp_path / "stretched")
    assert ["is stable" in (tmp_path / name).read_text() for name in ("ordinary", "stretched")] == [
        False,
        True,
    ]


def test_the_fitted_response_to_imaginary_rotations_is_pyscfs():
    mol = molecule(Chain.build(ETHENE, 0), B3LYP)
    left, right = np.random.default_rng(0).normal(size=(2, mol.nao, 3))
    ours, theirs = (
        field.imaginary_response(left, right) for field in (mean_field(mol, B3LYP), MeanField(mol, B3LYP))
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-8)


@pytest.mark.parametrize(
    ("chain", "message"),
    [
        (Chain.build(OXYGEN, 2), "gapped singlet"),
        (Chain.build(ETHENE, 0, [2.4]), "saddle point|gapped singlet"),
    ],
)
def test_another_programs_wrong_state_is_not_imported(chain, message, tmp_path):
    solver = scf.RHF(molecule(chain, HF)).run(conv_tol=1e-11)
    row = replace(ethene(1.33), structure=chain, energy=solver.e_tot, rdm1=solver.make_rdm1())
    write_dataset(tmp_path / "wrong.h5", [row])
    with Dataset(tmp_path / "wrong.h5") as dataset, pytest.raises(InputError, match=message):
        dataset.verify()


def test_a_nearly_dependent_basis_converges():
    found = run_reference(Chain.build(POLYYNE, 4), Level(basis="6-31+g", grid_level=1))
    assert found.energy == pytest.approx(-305.7498286, abs=2e-7)


@needs_trexio
def test_every_later_step_works_in_the_scfs_space(tmp_path):
    found = run_reference(chain := Chain.build(POLYYNE, 3), Level(method="hf", basis="6-311++g"))
    result = Result.of_dense(chain, found.level, found.rdm1, None, {})
    assert compute_properties(result, ["levels"])["lumo"] == pytest.approx(0.03989, abs=1e-5)
    result.save(tmp_path / "c6h2.molden")
    _, _, orbitals, occupations, *_ = molden.load(tmp_path / "c6h2.molden")
    assert orbitals.shape[1] < len(orbitals)
    np.testing.assert_allclose(orbitals * occupations @ orbitals.T, found.rdm1, atol=1e-4)
    result.save(tmp_path / "c6h2.trexio.h5")
