"""Band edges, the density of states, and files of real orbitals, against PySCF and dense algebra."""

import iodata
import numpy as np
import pytest
from iodata.overlap import compute_overlap
from pyscf.data.nist import HARTREE2EV
from pyscf.tools import molden

import polyrdm
from benchmarks.flexible.conformers import conformation
from polyrdm.flexible import solution
from polyrdm.in_process import request
from polyrdm.prediction import run_prediction
from polyrdm.properties import compute_properties
from polyrdm.reference import run_reference
from polyrdm.reference.mean_field import pyscf_solver
from polyrdm.requests import PredictionSpec


def spectrum_of(structure):
    return polyrdm.predict("flexible", structure=structure, properties=["spectrum"]).summary["spectrum"]


@pytest.fixture(scope="module")
def ether():
    structure = polyrdm.Structure(*conformation("CCOC", 7, kelvin=300))
    result = polyrdm.predict("flexible", structure=structure, properties=["spectrum"])
    return result, run_reference(structure, result.level)


def test_predicted_edges_are_within_their_error_and_the_homo_is_the_lone_pair(ether):
    result, exact = ether
    found = result.summary["spectrum"]
    assert [found["homo"], found["lumo"]] == pytest.approx(
        [exact.homo, exact.lumo], abs=3 * found["edge_rmse"]
    )
    assert found["edge_rmse"] * HARTREE2EV < 0.06
    assert result.structure.elements[found["filled"][0]["atoms"][0]] == "O"


def test_the_spectrum_of_a_reference_is_pyscfs(solved):
    result = solved("fluoride", 3, method="pbe", basis="6-31g")
    found, solver = (
        compute_properties(result, ["spectrum"])["spectrum"],
        pyscf_solver(result.molecule(), result.level),
    )
    levels = solver.run(conv_tol=1e-11).mo_energy
    near = [each["energy"] for each in found["filled"][::-1] + found["empty"]]
    assert near == pytest.approx(levels[10:20], abs=1e-5)
    grid, dos = np.array(found["dos"]["energy_ev"]), found["dos"]
    peaks = np.exp(-((levels[:, None] * HARTREE2EV - grid) ** 2) / 0.32).sum(axis=0) / np.sqrt(0.32 * np.pi)
    assert dos["total"] == pytest.approx(peaks, abs=0.01)
    on_hydrogen = (solver.mo_coeff * (solver.get_ovlp() @ solver.mo_coeff))[solver.mol.search_ao_label("H")]
    below = grid < (levels[14] + levels[15]) / 2 * HARTREE2EV
    assert np.dot(dos["by_element"]["H"], below) / 10 == pytest.approx(on_hydrogen[:, 6:15].sum(), abs=0.05)


def test_the_sparse_route_agrees_with_diagonalising(monkeypatch):
    chain = polyrdm.build(["*CC*", "*CCO*"], monomers=[20, 3], seed=1)
    sparse = spectrum_of(chain)
    monkeypatch.setattr(solution, "MOST_DIAGONALISED", 10**4)
    dense = spectrum_of(chain)
    for side in ("filled", "empty"):
        energies = [[level["energy"] for level in each[side]] for each in (sparse, dense)]
        assert energies[0] == pytest.approx(energies[1], abs=0.02 / HARTREE2EV)
        assert sparse[side][0]["centre"] == pytest.approx(dense[side][0]["centre"], abs=0.5)
    for element in "CHO":
        found, exact = (np.array(each["dos"]["by_element"][element]) for each in (sparse, dense))
        assert np.linalg.norm(found - exact) < 0.15 * np.linalg.norm(exact)


def test_each_frame_has_its_own_spectrum(ether, tmp_path):
    elements, other = conformation("CCOC", 8, kelvin=300)
    frames = {"elements": elements, "positions": [other, ether[0].structure.positions]}
    spec = request(PredictionSpec, {"structure": frames, "properties": ["spectrum", "dipole"]})
    first, second = run_prediction(polyrdm.load_model("flexible"), spec, tmp_path / "out.h5").summary[
        "spectrum"
    ]
    assert first["homo"] != second["homo"] == pytest.approx(ether[0].summary["spectrum"]["homo"])


def test_molden_holds_real_orbitals_that_give_back_the_matrix(ether, tmp_path):
    result, exact = ether
    result.save(tmp_path / "stored.h5")
    polyrdm.load_result(tmp_path / "stored.h5").save(tmp_path / "out.molden")
    _, energies, orbitals, occupations, *_ = molden.load(tmp_path / "out.molden")
    assert abs((orbitals * occupations) @ orbitals.T - result.rdm1.dense()).max() < 1e-6
    assert energies[16:18] == pytest.approx([exact.homo, exact.lumo], abs=0.08 / HARTREE2EV)
    assert abs(orbitals[:, 16] @ exact.fock @ orbitals[:, 16] - exact.homo) < 1e-3


@pytest.mark.parametrize(
    "level",
    [
        {"basis": "6-31g*"},
        {"basis": "6-31g*", "cartesian": True},
        {"basis": "cc-pvtz"},
        {"method": "ccsd", "basis": "6-31g"},
    ],
    ids=str,
)
def test_fchk_is_read_by_iodata(solved, level, tmp_path):
    solved("fluoride", 2, **{"method": "hf"} | level).save(tmp_path / "out.fchk")
    data = iodata.load_one(str(tmp_path / "out.fchk"))
    overlap, orbitals = compute_overlap(data.obasis, data.atcoords), data.mo.coeffs
    assert np.vdot(data.one_rdms["scf"], overlap) == pytest.approx(20, abs=1e-5)
    assert abs(orbitals.T @ overlap @ orbitals - np.eye(len(overlap))).max() < 1e-5
