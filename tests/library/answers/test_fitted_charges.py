"""Fitted charges and the potential against libcint, and the files that carry them."""

import csv

import iodata
import numpy as np
import pytest
from ase.io.cube import read_cube
from pyscf.data.nist import BOHR
from rdkit import Chem
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

import polyrdm
from benchmarks.flexible.conformers import conformation
from polyrdm import InputError
from polyrdm.level import overlap
from polyrdm.properties import compute_properties, fitted_charges


def exact_potential(result, points):
    mol = result.molecule()
    electrons = np.tensordot(mol.intor("int1e_grids", grids=points), result.rdm1.dense(), 2)
    return 1 / cdist(points, mol.atom_coords()) @ mol.atom_charges() - electrons


def whole_fit(result):
    """The restrained least squares as it is defined, by a general minimiser."""
    points, _ = fitted_charges.surface(result.structure, 0 * result.structure.numbers)
    design, wanted = 1 / cdist(points, result.structure.positions / BOHR), exact_potential(result, points)
    neutral = np.eye(count := design.shape[1]) - 1 / count

    def loss(free):
        charges = neutral @ free
        misfit, roots = design @ charges - wanted, np.hypot(charges, 0.1)
        return misfit @ misfit / 2 + 5e-4 * roots.sum(), neutral @ (
            design.T @ misfit + 5e-4 * charges / roots
        )

    return neutral @ minimize(loss, np.zeros(count), jac=True, tol=1e-9).x


def charged(structure, **fields):
    return polyrdm.predict("flexible", structure=structure, properties=["esp_charges", "charges"], **fields)


@pytest.fixture(scope="module")
def amide():
    return charged(polyrdm.Structure(*conformation("CC(=O)NCCO", 1, kelvin=300)))


def test_the_charges_are_the_restrained_fit_to_libcints_potential(amide):
    assert amide.summary["esp_charges"] == pytest.approx(whole_fit(amide), abs=1e-3)
    assert sum(amide.summary["esp_charges"]) == pytest.approx(0, abs=1e-12)
    assert -0.65 < amide.summary["esp_charges"][2] < -0.4  # An amide's oxygen, in any force field.


@pytest.mark.parametrize("level", [{"basis": "6-31g*", "cartesian": True}, {"basis": "cc-pvtz"}], ids=str)
def test_any_basis_has_them(solved, level):
    result = solved("fluoride", 2, method="hf", **level)
    found = np.reshape(compute_properties(result, ["esp_charges"])["esp_charges"], (2, 2))
    assert found.sum(axis=1) == pytest.approx(0, abs=1e-12)
    assert found[:, 0] == pytest.approx(-0.43, abs=0.05)  # HF's dipole over its length.


def test_windows_add_up_to_the_whole_fit(monkeypatch):
    monkeypatch.setattr(overlap, "_OWN_ATOMS", 8)
    result = charged(polyrdm.build("*CCO*", monomers=7, seed=3))
    assert np.std(result.summary["esp_charges"] - whole_fit(result)) < 2e-3


def test_a_buried_molecule_is_fitted_on_its_own_surface():
    elements, positions = conformation("CCO.CCO.CCO", 2, kelvin=300, pull=0.1)
    together = np.array(charged(polyrdm.Structure(elements, positions)).summary["esp_charges"])
    for atoms in Chem.GetMolFrags(Chem.AddHs(Chem.MolFromSmiles("CCO.CCO.CCO"))):
        alone = charged(polyrdm.Structure(np.take(elements, atoms).tolist(), positions[list(atoms)]))
        assert together[list(atoms)].sum() == pytest.approx(0, abs=1e-12)
        assert np.std(together[list(atoms)] - alone.summary["esp_charges"]) < 0.05


def test_mol2_and_the_table_keep_the_atoms_order_residues_and_level(tmp_path):
    polyrdm.build("*NCCC(*)=O", monomers=4, seed=1).save(tmp_path / "chain.pdb")
    (result := charged(tmp_path / "chain.pdb")).save(tmp_path / "own.mol2")
    assert result.summary["residues"] == ["END1", "MNA2", "MNA3", "MNA4", "MNA5", "END6"]
    assert result.summary["esp_charges_by_residue"][1] == pytest.approx(
        sum(result.summary["esp_charges"][1:11])
    )
    assert sum(result.summary["charges"]["lowdin"]["residues"]) == pytest.approx(0, abs=1e-4)
    data, mol = iodata.load_one(str(tmp_path / "own.mol2")), Chem.MolFromMol2File(str(tmp_path / "own.mol2"))
    assert data.atcharges["mol2charges"] == pytest.approx(result.summary["esp_charges"], abs=2e-6)
    assert data.atcharges["mol2charges"].sum() == pytest.approx(0, abs=1e-12)
    assert Chem.MolToSmiles(mol) == Chem.CanonSmiles("NCCC(=O)" * 4 + "O")
    assert "b3lyp/6-31g*" in (tmp_path / "own.mol2").read_text()

    result.save(tmp_path / "mean.charges.csv", equivalent=True)
    rows = list(csv.DictReader((tmp_path / "mean.charges.csv").read_text().splitlines()))
    assert [row["element"] for row in rows] == result.structure.elements
    inner = [
        atom for atom, row in enumerate(rows) if row["element"] == "O" and row["residue"] in ("MNA3", "MNA4")
    ]
    assert rows[inner[0]]["class"] != rows[-2]["class"]
    alike = [atom for atom, row in enumerate(rows) if row["class"] == rows[inner[0]]["class"]]
    assert len(alike) > 1
    assert float(rows[inner[0]]["charge"]) == pytest.approx(
        np.take(result.summary["esp_charges"], alike).mean(), abs=2e-6
    )


def cube(result, path, **options):
    result.save(path, **options)
    with path.open() as file:
        read = read_cube(file)
    points = read["origin"] + np.moveaxis(np.indices(read["data"].shape), 0, -1) @ read["spacing"]
    return read["data"].ravel(), points.reshape(-1, 3) / BOHR, abs(np.linalg.det(read["spacing"] / BOHR))


def test_cubes_of_the_potential_an_orbital_and_a_region(amide, tmp_path):
    path, mol = tmp_path / "out.cube", amide.molecule()
    values, points, _ = cube(amide, path, of="potential", region=[-1, -1, -1, 4, 4, 5])
    outside = cdist(points, mol.atom_coords()).min(axis=1) > 2
    assert abs(values - exact_potential(amide, points))[outside].max() < 2e-4

    values, points, volume = cube(amide, path, of="LUMO+1")
    assert values @ values * volume == pytest.approx(1, abs=0.02)
    assert abs(values @ cube(amide, path, of="homo")[0]) * volume < 0.01

    values, points, _ = cube(amide, path, region="0,0,0,1,1,0.5")
    functions = mol.eval_gto("GTOval", points)
    assert values == pytest.approx(np.vecdot(functions @ amide.rdm1.dense(), functions), rel=1e-3)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.cube", {"of": "spin"}, "give density"),
        ("a.cube", {"of": "homo-99"}, "no orbital"),
        ("a.cube", {"region": "1,2,3"}, "six numbers"),
        ("a.cube", {"region": "0,0,0,900,900,900"}, "exceed"),
        ("a.molden", {"of": "homo"}, "no meaning"),
    ],
)
def test_a_bad_choice_is_refused(amide, name, options, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        amide.save(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_notebooks_take_and_give_atoms_and_show_a_result(amide):
    atoms, mol = amide.to_ase(), polyrdm.build("*CC*", monomers=2, seed=1).to_rdkit()
    assert atoms.get_initial_charges().tolist() == amide.summary["esp_charges"]
    again = polyrdm.predict("flexible", structure=atoms, properties=["spectrum"])
    assert abs(again.rdm1.dense() - amide.rdm1.dense()).max() < 1e-9
    assert polyrdm.predict("flexible", structure=mol).structure.name == "C4H10"
    with pytest.raises(InputError, match="no 3D conformer"):
        polyrdm.predict("flexible", structure=Chem.MolFromSmiles("CC"))
    again.summary["warnings"] = ["<b>"]
    assert "&lt;b&gt;" in (page := again._repr_html_())
    assert f"{again.summary['spectrum']['gap_ev']:.6g}" in page
    assert len(again.plot_spectrum().axes[0].collections) == 4
    assert again.plot_matrix().axes[0].images[0].get_array().shape == (16, 16)
