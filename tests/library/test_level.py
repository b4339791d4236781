import subprocess
import sys

import numpy as np
import pytest
from pydantic import TypeAdapter, ValidationError
from pyscf import df, dft, gto

from polyrdm.chain import Chain
from polyrdm.errors import InputError
from polyrdm.family import Family, builtin_families
from polyrdm.level import Level, StoredLevel
from polyrdm.level.basis import describes_core
from polyrdm.level.molecule import block_sizes, fitting_molecule, molecule, n_electrons, orbital_labels
from polyrdm.reference import run_reference
from tests.library.polymers import POLYETHYLENE


def hydride(element):
    """A family whose shortest chain is the diatomic hydride."""
    return Family(
        name="hydride",
        start="H",
        repeat=["X"],
        end="E",
        blocks={"H": [["H", 0, 0, 0]], "X": [["He", 0, 0, 0]], "E": [[element, 0, 0, 0]]},
        nominal_distances=[["H", "X", 3.0], ["X", "X", 3.0], ["X", "E", 3.0], ["H", "E", 1.6]],
    )


@pytest.mark.parametrize(
    "typed",
    [
        {"method": "B3LYP", "basis": "6-31G(d)"},
        {"method": " b3lypg ", "basis": "631gs", "auxbasis": "cc-pVDZ-JKFIT"},
        {"basis": "6-31G*", "cartesian": False, "grid_level": 3},
    ],
)
def test_spellings_of_the_default_level_are_equal(typed):
    assert Level(**typed) == Level()
    assert hash(Level(**typed)) == hash(Level())


@pytest.mark.parametrize("method", ["b3lyp", "hf", "ccsd", "M06-2X", "b88,lyp"])
@pytest.mark.parametrize(
    "extra", [{}, {"auxbasis": None}, {"auxbasis": "def2-svp-jkfit", "basis": "6-31G(d,p)"}]
)
def test_a_stored_level_reads_back_the_same(method, extra):
    level = Level(method=method, **extra)
    assert Level.model_validate_json(level.model_dump_json()) == level


@pytest.mark.parametrize("basis", ["6-31G(2df,p)", "6-311+G(2d,p)", "6-311++G(3df,3pd)", "6-31g(2d)"])
def test_pople_bases_are_put_together_as_pyscf_does(basis):
    level, chain = Level(basis=basis).covering(POLYETHYLENE.species), Chain.build(POLYETHYLENE, 2)
    plain = gto.M(atom=list(zip(chain.elements, chain.coordinates, strict=True)), basis=basis)
    np.testing.assert_allclose(
        molecule(chain, level).intor("int1e_kin"), plain.intor("int1e_kin"), atol=1e-10
    )
    assert level == Level(basis=level.basis) == Level(basis=basis.replace("-", ""))


def test_a_stored_level_opens_but_computes_nothing_if_it_is_now_refused():
    level = TypeAdapter(StoredLevel).validate_json('{"method": "camyb3lyp", "basis": "sto-3g"}')
    assert str(level) == "camyb3lyp/sto-3g"
    with pytest.raises(InputError, match=r"level.method: .*Yukawa"):
        run_reference(Chain.build(POLYETHYLENE, 2), level)


def test_a_molecule_takes_new_coordinates_in_angstrom():
    chain = Chain.build(POLYETHYLENE, 2)
    moved = molecule(chain, Level()).set_geom_(1.01 * chain.coordinates)
    np.testing.assert_allclose(moved.atom_coords("angstrom"), 1.01 * chain.coordinates, atol=1e-9)
    np.testing.assert_allclose(molecule(chain, Level()).build().atom_coords("angstrom"), chain.coordinates)


def test_only_dft_is_fitted_by_default():
    assert [Level(method=method).auxbasis for method in ("pbe0", "hf", "ccsd")] == [
        "cc-pvdz-jkfit",
        None,
        None,
    ]
    assert Level(auxbasis=None).auxbasis is None


@pytest.mark.parametrize("method", ["b3lyp", "pbe"])
@pytest.mark.parametrize("basis", ["sto-3g", "6-31+g*", "def2-svp", "cc-pvdz", "lanl2dz"])
def test_the_default_fitting_basis_is_pyscfs(method, basis):
    level, chain = Level(method=method, basis=basis), Chain.build(POLYETHYLENE, 2)
    plain = gto.M(atom=list(zip(chain.elements, chain.coordinates, strict=True)), basis=basis, verbose=0)
    expected = df.make_auxmol(plain, dft.RKS(plain, method).density_fit().with_df.auxbasis)
    assert fitting_molecule(molecule(chain, level), level.auxbasis)._basis == expected._basis


@pytest.mark.parametrize(
    ("field", "value", "reason"),
    [
        ("method", "b3lyp-d3bj", "dispersion"),
        ("method", "B3LYP-D3(BJ)", "dispersion"),
        ("method", "wB97XD", "dispersion"),
        ("method", "cf22d", "dispersion"),
        ("method", "b3lyp-pbe", "not a method"),
        ("method", "0.5*b3lyp", "not a method"),
        ("method", "ccsd(t)", "not a method"),
        ("method", "sr-hf", "not a method"),
        ("method", "scanl", "Laplacian"),
        ("method", "camyb3lyp", "Yukawa"),
        ("method", "lcy-pbe", "Yukawa"),
        ("method", "gga_x_lb", "no energy"),
        ("method", "mgga_x_tb09,lyp", "no energy"),
        ("method", "lda_x_2d", "two dimensions"),
        ("method", "b88,lda_c_1d_csc", "two dimensions"),
        ("method", "gga_k_apbe", "kinetic"),
        ("method", "wb97x-d", "dispersion correction, which is not supported; choose another functional"),
        ("method", "b97-d", "dispersion correction, which is not supported; choose another functional"),
        ("method", "hyb_gga_xc_wb97x_d3", "dispersion"),
        ("basis", "6-31g(5d)", "not a basis"),
        ("basis", "6-31g(../d)", "not a basis"),
        ("basis", "6-31q*", "try 6-31g"),
        ("basis", "../sto-3g.dat", "not a basis"),
        ("basis", "H S\n1+1 1", "pattern"),
        ("basis", "ccecp-cc-pvdz", "not a basis"),
        ("auxbasis", "nothing", "not a basis"),
        ("frozen_core", True, "only ccsd"),
        ("ecp", "lanl2dz", "own core potential"),
        ("basis_set", "sto-3g", "Extra inputs"),
    ],
)
def test_a_bad_field_is_named_with_its_reason(field, value, reason):
    with pytest.raises(ValidationError, match=reason) as caught:
        Level(**{field: value})
    assert [error["loc"] for error in caught.value.errors()] == [(field,)]


def test_neither_a_configuration_file_nor_a_file_named_like_the_basis_changes_a_level(tmp_path):
    (tmp_path / ".pyscf_conf.py").write_text("B3LYP_WITH_VWN5 = True\n")
    (tmp_path / "sto-3g").write_text("H S\n 1.0 1.0\nH P\n 1.0 1.0\nC S\n 1.0 1.0\n")
    script = (
        "from pyscf.dft.libxc import parse_xc; from polyrdm.level import Level;"
        "from polyrdm.level.molecule import block_sizes; from polyrdm.family import builtin_families;"
        "from polyrdm.chain import Chain;"
        "level = Level(basis='sto-3g');"
        "print(parse_xc('b3lyp') != parse_xc(level.functional) == parse_xc('402'),"
        "block_sizes(Chain.build(builtin_families()['polyethylene'], 2), level)[1])"
    )
    output = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert output.stdout.split() == ["True", "7"]


def test_iodine_gets_its_core_potential():
    family = hydride("I")
    level, chain = Level(method="hf", basis="def2-SVP").covering(family.species), Chain.build(family, 0)
    plain = gto.M(atom="H 0 0 0; I 0 0 1.6", basis="def2-svp", ecp={"I": "def2-svp"})
    assert level.ecp == "def2-svp"
    assert n_electrons(chain, level) == 26
    assert orbital_labels(chain, level) == [" ".join(label.split()) for label in plain.ao_labels()]
    np.testing.assert_allclose(
        molecule(chain, level).intor("ECPscalar"), plain.intor("ECPscalar"), atol=1e-12
    )
    assert Level(basis="def2-svp").covering(POLYETHYLENE.species).ecp is None


@pytest.mark.parametrize(
    ("element", "basis", "message"),
    [
        ("I", "6-31g*", "level.basis: .* no functions for I"),
        ("Na", "6-31g*", "level.auxbasis: .* no functions for"),
        ("F", "sap-grasp-small", "level.basis: .* nor a core potential for F"),
    ],
)
def test_a_basis_must_suit_the_elements(element, basis, message):
    with pytest.raises(InputError, match=message):
        Level(basis=basis).covering(hydride(element).species)


def test_a_valence_basis_without_its_potential_is_recognised():
    assert describes_core("cc-pvtz-pp", "Zn")
    assert not describes_core("cc-pwcvtz-pp", "Zn")


@pytest.mark.parametrize("cartesian", [False, True])
@pytest.mark.parametrize("window", [(0, 8), (2, 5), (0, 1)])
def test_a_molecule_is_the_one_that_pyscf_builds(cartesian, window):
    level, chain = Level(cartesian=cartesian), Chain.build(builtin_families()["polyamide"], 1)
    chain = chain.at(chain.sample(1, seed=0)[0]).window(*window)
    atoms = list(zip(chain.elements, chain.coordinates, strict=True))
    plain, mol = gto.M(atom=atoms, basis="6-31g*", cart=cartesian, spin=None), molecule(chain, level)
    for name in ("int1e_ovlp", "int1e_nuc"):
        np.testing.assert_allclose(mol.intor(name), plain.intor(name), atol=1e-11)
    assert (mol.nelec, n_electrons(chain, level)) == (plain.nelec, plain.nelectron)
    assert block_sizes(chain, level).sum() == plain.nao
    assert orbital_labels(chain, level) == [" ".join(label.split()) for label in plain.ao_labels()]
