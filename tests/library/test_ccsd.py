"""CCSD's energy and density matrices, against PySCF's dense ones."""

from functools import cache

import numpy as np
import pytest
from pyscf import ao2mo, cc, scf

from polyrdm.chain import Chain
from polyrdm.errors import CalculationError
from polyrdm.family import Family
from polyrdm.level import Level
from polyrdm.level.molecule import molecule
from polyrdm.reference import run_reference
from polyrdm.reference.ccsd import solver
from polyrdm.reference.ccsd.symmetry import adapted
from polyrdm.reference.energy import rdm_energy
from polyrdm.sparse import BlockSparse
from tests.library.polymers import CCSD, POLYETHYLENE, plain_molecule, sampled

(BUTANE,) = sampled(POLYETHYLENE, 2, 1, seed=1)
HYDROGEN = Family(
    name="hydrogen",
    start="H",
    repeat=["H"],
    end="H",
    blocks={"H": [["H", 0, 0, 0]]},
    nominal_distances=[["H", "H", 0.9]],
)
# The first rung is twisted out of every plane that the others have.
SKEW = Family(
    name="skew",
    start="T",
    repeat=["M"],
    end="M",
    blocks={"T": [["H", 0.4, 0.2, 0.1], ["H", -0.2, -0.2, 0]], "M": [["H", 0.4, 0, 0], ["H", -0.35, 0, 0]]},
    nominal_distances=[["T", "M", 1.6], ["M", "M", 1.7]],
)
CASES = {
    "no symmetry": (Chain.build(SKEW, 1), Level(method="ccsd", basis="6-31g")),
    "four irreps": (Chain.build(POLYETHYLENE, 2), CCSD),
    "all-electron": (BUTANE, CCSD),
    "frozen core": (BUTANE, Level(method="ccsd", basis="sto-3g", frozen_core=True)),
    "fitted": (Chain.build(HYDROGEN, 2), Level(method="ccsd", basis="cc-pvdz", auxbasis="cc-pvdz-ri")),
    "stretched": (Chain.build(HYDROGEN, 4, [1.2, 1.6, 1.3, 1.7, 1.1]), Level(method="ccsd", basis="6-31g")),
    "one pair": (Chain.build(HYDROGEN, 0), CCSD),
}


@cache
def plain_ccsd(case):
    """PySCF's energy, D and cumulant."""
    chain, level = CASES[case]
    mol = plain_molecule(chain, level.basis)
    field = scf.RHF(mol).density_fit(level.auxbasis) if level.auxbasis else scf.RHF(mol)
    ccsd = cc.CCSD(field.run(conv_tol=1e-12, conv_tol_grad=1e-8))
    (ccsd.set_frozen() if level.frozen_core else ccsd).run(conv_tol=1e-10, conv_tol_normt=1e-7, max_cycle=200)
    ccsd.solve_lambda()
    rdm1, rdm2 = ccsd.make_rdm1(ao_repr=True), ccsd.make_rdm2(ao_repr=True)
    cumulant = rdm2 - np.einsum("pq,rs->pqrs", rdm1, rdm1) + np.einsum("ps,rq->pqrs", rdm1, rdm1) / 2
    return ccsd.e_tot, rdm1, cumulant


@pytest.mark.parametrize("case", CASES)
def test_the_density_matrices_are_pyscfs_and_give_back_the_energy(case):
    chain, level = CASES[case]
    energy, rdm1, cumulant = plain_ccsd(case)
    reference = run_reference(chain, level)
    assert reference.energy == pytest.approx(energy, abs=2e-7)
    np.testing.assert_allclose(reference.rdm1, rdm1, atol=3e-6)
    np.testing.assert_allclose(reference.cumulant.dense(), cumulant, atol=3e-6)
    assert reference.dropped_squares == 0
    assert rdm_energy(chain, level, reference.rdm1, reference.cumulant) == pytest.approx(energy, abs=3e-7)


@pytest.mark.parametrize(("case", "count"), [("no symmetry", 1), ("all-electron", 2), ("four irreps", 4)])
def test_the_orbitals_are_sorted_by_the_symmetry_that_there_is(case, count):
    chain, level = CASES[case]
    solver = scf.RHF(molecule(chain, level)).run()
    orbitals, irreps = adapted(solver.mol, solver.get_fock(), solver.mo_coeff, solver.mol.nelectron // 2)
    repulsion = ao2mo.restore(1, ao2mo.full(solver.mol, orbitals), len(irreps))
    pairs = irreps[:, None] ^ irreps
    assert len(set(irreps)) == count
    assert abs(repulsion[pairs[..., None, None] != pairs]).max(initial=0) < 1e-9


def test_a_state_that_breaks_the_symmetry_is_given_none():
    solver = scf.RHF(molecule(*CASES["one pair"])).run()
    turned = solver.mo_coeff @ [[0.8, -0.6], [0.6, 0.8]]
    assert adapted(solver.mol, solver.get_fock(), turned, 1)[1].tolist() == [0, 0]


def test_a_linearly_dependent_basis_still_gives_back_the_energy():
    chain, level = Chain.build(HYDROGEN, 4), Level(method="ccsd", basis="aug-cc-pvdz")
    reference = run_reference(chain, level)
    mol = plain_molecule(chain, level.basis)
    assert reference.energy == pytest.approx(cc.CCSD(scf.RHF(mol).run()).run(conv_tol=1e-9).e_tot, abs=2e-7)
    assert rdm_energy(chain, level, reference.rdm1, reference.cumulant) == pytest.approx(
        reference.energy, abs=1e-6
    )


@pytest.mark.parametrize("reach", [0, 1, 2])
def test_a_truncated_cumulant_accounts_for_what_it_drops(reach):
    _, rdm1, cumulant = plain_ccsd("all-electron")
    reference = run_reference(BUTANE, CCSD, cumulant_range=reach)
    blocks = np.repeat(np.arange(4), reference.cumulant.layout.sizes)
    near = np.ptp(np.meshgrid(*[blocks] * 4), axis=0) <= reach
    np.testing.assert_allclose(reference.cumulant.dense(), cumulant * near, atol=1e-6)
    assert reference.dropped_squares == pytest.approx((cumulant[~near] ** 2).sum(), rel=1e-3)

    mol = plain_molecule(BUTANE)
    expected = scf.RHF(mol).energy_tot(rdm1) + np.vdot(mol.intor("int2e"), cumulant * near) / 2
    truncated = BlockSparse.from_dense(cumulant, reference.cumulant.layout)
    assert rdm_energy(BUTANE, CCSD, rdm1, truncated) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("step", ["amplitudes", "lambda equations"])
def test_either_step_that_does_not_converge_fails_the_reference(monkeypatch, step):
    iterate = solver._iterate

    def starved(name, *arguments):
        monkeypatch.setattr(solver, "MAX_ITERATIONS", 2 if name == step else 60)
        return iterate(name, *arguments)

    monkeypatch.setattr(solver, "_iterate", starved)
    with pytest.raises(CalculationError, match=f"CCSD {step} did not converge"):
        run_reference(Chain.build(HYDROGEN, 2), CCSD)
