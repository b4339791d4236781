"""DFT and HF references and energies, against plain PySCF."""

import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
from pyscf import dft, gto, scf

from polyrdm.chain import Chain
from polyrdm.errors import CalculationError, InputError
from polyrdm.family import Family, builtin_families
from polyrdm.level import Level
from polyrdm.level.molecule import fitting_molecule, molecule
from polyrdm.reference import run_reference
from polyrdm.reference.cost import energy_cost, reference_cost
from polyrdm.reference.energy import fock_matrix, rdm_energy
from polyrdm.reference.fitting import FittedRepulsion

POLYETHYLENE = builtin_families()["polyethylene"]
# Hydrogen fluoride in a row: small, polar, and long enough for distant orbitals to be screened.
FLUORIDE = Family(
    name="fluoride",
    start="HF",
    repeat=["HF"],
    end="HF",
    blocks={"HF": [["F", 0, 0, 0], ["H", 0.3, 0.1, 0.87]]},
    nominal_distances=[["HF", "HF", 2.7]],
)
TRIMER = Chain.build(FLUORIDE, 1, [2.6, 2.9])


def plain_solver(chain, level):
    atoms = list(zip(chain.elements, chain.coordinates, strict=True))
    mol = gto.M(atom=atoms, basis=level.basis, cart=level.cartesian, verbose=0)
    solver = scf.RHF(mol) if level.method == "hf" else dft.RKS(mol, level.method)
    if level.method != "hf":
        solver.grids.level = level.grid_level
    return solver.density_fit(level.auxbasis) if level.auxbasis else solver


@pytest.mark.parametrize(
    "fields",
    [
        {"method": "b3lyp", "grid_level": 3},
        {"method": "pbe", "basis": "6-31g*", "cartesian": True},
        {"method": "lda,vwn"},
        {"method": "tpssh"},
        {"method": "cam-b3lyp"},
        {"method": "b3lyp", "auxbasis": None},
        {"method": "hf"},
        {"method": "hf", "auxbasis": "def2-universal-jkfit"},
    ],
    ids=lambda fields: " ".join(map(str, fields.values())),
)
def test_a_reference_is_pyscfs_converged_answer(fields):
    level, chain = Level(**{"basis": "sto-3g", "grid_level": 1} | fields), Chain.build(FLUORIDE, 0)
    reference = run_reference(chain, level)
    plain = plain_solver(chain, level).run(conv_tol=1e-12, conv_tol_grad=1e-8)
    assert reference.energy == pytest.approx(plain.e_tot, abs=2e-8)
    assert (reference.homo, reference.lumo) == pytest.approx(plain.mo_energy[9:11], abs=1e-6)
    np.testing.assert_allclose(reference.rdm1, plain.make_rdm1(), atol=1e-6)


@pytest.mark.parametrize("noise", [0, 1e-6, 1e-2])
@pytest.mark.parametrize("method", ["b3lyp", "hf"])
def test_energy_and_fock_matrix_hold_for_a_matrix_that_is_not_idempotent(method, noise):
    level = Level(method=method, basis="sto-3g", grid_level=1)
    rdm1 = run_reference(TRIMER, Level(method="hf", basis="sto-3g")).rdm1
    error = np.random.default_rng(0).normal(0, noise, rdm1.shape)
    rdm1, plain = rdm1 + error + error.T, plain_solver(TRIMER, level)
    assert rdm_energy(TRIMER, level, rdm1) == pytest.approx(plain.energy_tot(rdm1), abs=2e-8)
    np.testing.assert_allclose(fock_matrix(TRIMER, level, rdm1), plain.get_fock(dm=rdm1), atol=1e-7)


def test_distant_pairs_are_dropped_at_no_cost_in_accuracy():
    chain, level = Chain.build(FLUORIDE, 6), Level(basis="sto-3g")
    mol, plain = molecule(chain, level), plain_solver(chain, level)
    repulsion = FittedRepulsion(mol, fitting_molecule(mol, level.auxbasis))
    orbitals = np.random.default_rng(0).normal(0, 0.2, (mol.nao, 9))
    coulomb, exchange = plain.get_jk(dm=orbitals @ orbitals.T)
    assert len(repulsion.factors) < 0.7 * mol.nao**2 / 2
    np.testing.assert_allclose(repulsion.coulomb(orbitals @ orbitals.T), coulomb, atol=1e-8)
    np.testing.assert_allclose(repulsion.exchange(orbitals), exchange, atol=1e-8)


def test_a_guess_saves_cycles_and_leaves_the_answer():
    level = Level(basis="sto-3g", grid_level=1)
    cold = run_reference(TRIMER, level)
    warm = run_reference(TRIMER, level, guess=cold.rdm1.round(5))
    moved = run_reference(TRIMER, level, guess=run_reference(Chain.build(FLUORIDE, 1), level).rdm1)
    assert warm.cycles < 0.6 * cold.cycles
    np.testing.assert_allclose([warm.rdm1, moved.rdm1], [cold.rdm1] * 2, atol=2e-6)


def test_an_scf_that_does_not_converge_fails_and_leaves_its_log(monkeypatch, tmp_path):
    monkeypatch.setattr("polyrdm.reference.scf.MAX_CYCLES", 2)
    with pytest.raises(CalculationError, match="SCF did not converge: after 2"):
        run_reference(TRIMER, Level(method="hf", basis="sto-3g"), log=tmp_path / "log")
    assert "SCF cycle 2" in (tmp_path / "log").read_text()


@pytest.mark.parametrize(
    ("arguments", "field"),
    [
        ({"cumulant_range": 3}, "cumulant_range"),
        ({"guess": np.eye(3)}, "guess"),
        ({"guess": np.full((18, 18), np.nan)}, "guess"),
    ],
)
def test_arguments_that_do_not_fit_are_refused(arguments, field):
    with pytest.raises(InputError, match=f"^{field}:"):
        run_reference(TRIMER, Level(basis="sto-3g"), **arguments)


def test_the_gpu_route_needs_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "gpu4pyscf", None)
    with pytest.raises(InputError, match=r"gpu: .* install polyrdm\[gpu\]"):
        run_reference(TRIMER, Level(basis="sto-3g"), gpu=True)


def test_a_node_with_no_driver_is_named_as_the_cause(monkeypatch):
    cupy = MagicMock()
    cupy.cuda.Device.side_effect = RuntimeError(
        "cudaErrorInsufficientDriver: CUDA driver version is insufficient"
    )
    monkeypatch.setitem(sys.modules, "gpu4pyscf", SimpleNamespace(__version__="stand-in"))
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    with pytest.raises(InputError, match=r"gpu: no GPU can be used here \(cudaErrorInsufficientDriver"):
        run_reference(TRIMER, Level(basis="sto-3g"), gpu=True)


def test_the_gpu_route_with_pyscf_standing_in_for_gpu4pyscf(monkeypatch):
    """GPU4PySCF mirrors PySCF's solver, so this covers our side of the route, and nothing of the GPU."""
    monkeypatch.setitem(sys.modules, "gpu4pyscf", SimpleNamespace(__version__="stand-in"))
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(asnumpy=np.asarray, cuda=MagicMock()))
    monkeypatch.setattr("pyscf.df.df_jk._DFHF.to_gpu", lambda solver: solver)
    chain, level = Chain.build(FLUORIDE, 0), Level(basis="sto-3g", grid_level=1)
    found, expected = run_reference(chain, level, gpu=True), run_reference(chain, level)
    assert found.program.startswith("GPU4PySCF stand-in")
    assert (found.energy, found.lumo) == pytest.approx((expected.energy, expected.lumo), abs=1e-6)
    np.testing.assert_allclose(found.rdm1, expected.rdm1, atol=2e-6)


def test_estimates_tell_what_fits_a_workstation_from_what_does_not():
    short, long = Chain.build(POLYETHYLENE, 5), Chain.build(POLYETHYLENE, 10_000)
    dft_cost, ccsd_cost = reference_cost(short, Level()), reference_cost(short, Level(method="ccsd"), 5)
    assert energy_cost(short, Level()).seconds < dft_cost.seconds < ccsd_cost.seconds
    # The packed integrals alone, in the atomic and the molecular basis, take 3 m⁴ bytes.
    assert 3 * 184**4 < ccsd_cost.memory_bytes < 16e9
    assert ccsd_cost.disk_bytes < reference_cost(short, Level(method="ccsd")).disk_bytes
    assert energy_cost(long, Level()).memory_bytes > 1e12
