import subprocess
import sys

import numpy as np
import pytest
from pyscf import cc, dft, lo, scf
from pyscf.data.nist import BOHR

from polyrdm.chain import Chain
from polyrdm.errors import InputError
from polyrdm.level import Level
from polyrdm.level.molecule import molecule
from polyrdm.properties import check_properties, compute_properties
from polyrdm.reference.mean_field import FittedField, mean_field, pyscf_solver
from polyrdm.structure import Structure
from tests.library.polymers import plain_molecule


def own_molecule(result):
    level = result.level
    return plain_molecule(result.chain, level.basis, ecp=level.ecp, cart=level.cartesian)


@pytest.mark.parametrize(
    ("family", "monomers", "level"),
    [
        ("polyamide", 1, {"basis": "sto-3g"}),
        ("fluoride", 2, {"basis": "6-31g*", "cartesian": True}),
        ("iodide", 2, {"basis": "def2-svp"}),
        ("fluoride", 14, {"basis": "sto-3g"}),  # Long enough for several windows.
    ],
)
def test_one_electron_properties_are_pyscfs(solved, family, monomers, level):
    result = solved(family, monomers, method="hf", **level)
    found = compute_properties(result, ["dipole", "charges", "bond_orders"])
    mol, rdm1 = own_molecule(result), result.rdm1.dense()
    overlap = mol.intor("int1e_ovlp")
    assert found["dipole_debye"] == pytest.approx(scf.hf.dip_moment(mol, rdm1, verbose=0), abs=1e-7)

    root = overlap @ lo.orth_ao(mol, "lowdin", pre_orth_ao=None)
    for scheme, matrices in {
        "mulliken": (rdm1, overlap),
        "lowdin": (root.T @ rdm1 @ root, np.eye(mol.nao)),
    }.items():
        expected, firsts = scf.hf.mulliken_pop(mol, *matrices, verbose=0)[1], result.chain.first_atoms
        assert found["charges"][scheme]["atoms"] == pytest.approx(expected, abs=1e-6)
        assert found["charges"][scheme]["blocks"][1] == pytest.approx(
            expected[firsts[1] : firsts[2]].sum(), abs=1e-6
        )

    product, spans = rdm1 @ overlap, [slice(*ends) for ends in mol.aoslice_by_atom()[:, 2:]]
    mayer = {
        (i, j): np.trace(product[a, b] @ product[b, a])
        for j, b in enumerate(spans)
        for i, a in enumerate(spans[:j])
    }
    bonds = {(i, j): order for i, j, order in found["bond_orders"]}
    assert bonds == pytest.approx({pair: order for pair, order in mayer.items() if order >= 0.05}, abs=1e-7)


def test_an_amide_has_single_bonds_and_two_double_ones(solved):
    result = solved("polyamide", 1, method="hf", basis="sto-3g")
    elements = result.chain.elements
    bonds = [
        (elements[i] + elements[j], round(order))
        for i, j, order in compute_properties(result, ["bond_orders"])["bond_orders"]
    ]
    assert [pair for pair, order in bonds if order == 2] == ["CO", "CO"]
    assert sum(order > 0 for _, order in bonds) == len(elements) - 1


@pytest.mark.parametrize("method", ["hf", "b3lyp"])
def test_energy_levels_and_gradient_are_those_of_pyscfs_own_scf(solved, method):
    result = solved("fluoride", 3, method=method, basis="sto-3g")
    found = compute_properties(result, ["energy", "levels", "gradient"])

    def converged(distances):
        mol = own_molecule(type(result)(result.chain.at(distances), result.level, result.rdm1))
        field = scf.RHF(mol) if method == "hf" else dft.RKS(mol, "b3lypg").density_fit(result.level.auxbasis)
        return field.run(result.rdm1.dense(), conv_tol=1e-11)

    field = converged(result.chain.distances)
    assert found["energy"] == pytest.approx(field.e_tot, abs=1e-7)
    assert [found["homo"], found["lumo"]] == pytest.approx(field.mo_energy[14:16], abs=1e-5)
    assert found["gap_ev"] == pytest.approx(27.2114 * (field.mo_energy[15] - field.mo_energy[14]), abs=1e-3)
    step = np.array([1e-3, -2e-3])
    change = converged(result.chain.distances + step).e_tot - converged(result.chain.distances - step).e_tot
    assert found["gradient"] @ step == pytest.approx(change / 2, rel=1e-3)
    if method == "hf":
        assert found["gradient"][1] == pytest.approx(field.Gradients().kernel()[4:, 2].sum() / BOHR, abs=1e-6)


def test_ccsd_properties_are_pyscfs_and_its_dipole_is_labelled(solved):
    result = solved("fluoride", 2, method="ccsd", basis="6-31g")
    found = compute_properties(result, ["energy", "occupations", "dipole"])
    solver = cc.CCSD(scf.RHF(own_molecule(result)).run(conv_tol=1e-11)).run(conv_tol=1e-9)
    assert found["energy"] == pytest.approx(solver.e_tot, abs=1e-6)
    assert found["occupations"] == pytest.approx(np.linalg.eigvalsh(solver.make_rdm1())[::-1], abs=1e-5)
    dipole = scf.hf.dip_moment(solver.mol, solver.make_rdm1(ao_repr=True), verbose=0)
    assert found["dipole_debye"] == pytest.approx(dipole, abs=1e-3)
    assert found["dipole_kind"] == "unrelaxed"


@pytest.mark.parametrize(
    ("name", "method", "monomers", "message"),
    [
        ("levels", "ccsd", 2, "no orbital energies"),
        ("gradient", "ccsd", 2, "unrelaxed"),
        ("occupations", "b3lyp", 2, "all 2 or 0"),
        ("energy", "b3lyp", 100, "limited to 2000 orbitals, not 3604; .*local_energy"),
        ("gradient", "hf", 100, "local_energy"),
        ("levels", "hf", 100, "shorter chain"),
        ("local_energy", "hf", 2, "comes from a model"),
    ],
)
def test_what_does_not_hold_is_refused(families, name, method, monomers, message):
    with pytest.raises(InputError, match=message):
        check_properties(
            [name], Chain.build(families["polyethylene"], monomers), Level(method=method), predicted=False
        )


def test_one_electron_properties_have_no_limit(families):
    names, family = ["dipole", "charges", "bond_orders"], families["polyethylene"]
    short, long = (check_properties(names, Chain.build(family, n), Level()) for n in (1000, 10_000))
    assert long.seconds == pytest.approx(10 * short.seconds, rel=0.01)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"cartesian": True},
        {"method": "hf", "auxbasis": "def2-universal-jkfit"},
        {"method": "lda,vwn", "basis": "sto-3g"},
        {"method": "tpss", "basis": "sto-3g"},
    ],
    ids=str,
)
def test_the_fitted_gradient_is_pyscfs_with_grid_response(fields):
    level = Level(grid_level=1, **fields)
    places = [[0, 0, 0], [1.2, 0.1, 0], [-0.5, 0.9, 0.1], [-0.6, -0.9, 0.2], [3, 5, 4], [3.9, 5.2, 4]]
    mol = molecule(Structure(["C", "O", "H", "H", "F", "H"], places), level)
    solver = pyscf_solver(mol, level).run(conv_tol=1e-11)
    derivative = solver.Gradients()
    derivative.grid_response = True
    field = mean_field(mol, level)
    assert isinstance(field, FittedField)
    found = field.gradient(solver.mo_coeff[:, solver.mo_occ > 0])
    assert found == pytest.approx(derivative.kernel(), abs=1e-6)


@pytest.mark.parametrize("method", ["hf", "pbe"])
def test_a_gradient_needs_no_earlier_import(method):
    program = f"""
from polyrdm import Structure
from polyrdm.level import Level
from polyrdm.level.molecule import molecule
from polyrdm.reference.mean_field import mean_field
level = Level(method="{method}", basis="sto-3g")
field = mean_field(molecule(Structure(["H", "H"], [[0, 0, 0], [0, 0, 1]]), level), level)
print(field.gradient(field.solver.run().mo_coeff[:, :1])[1, 2])
"""
    assert 0.05 < float(subprocess.check_output([sys.executable, "-c", program])) < 0.15
