"""What is read off a 2-RDM, against PySCF's own."""

import numpy as np
import pytest
from pyscf import cc, scf

from polyrdm.analysis import Correlation
from polyrdm.analysis.pictures import draw
from polyrdm.errors import InputError
from polyrdm.level import Level
from polyrdm.properties import compute_properties
from polyrdm.properties.correlation import hole

CCSD = {"method": "ccsd", "basis": "6-31g"}


@pytest.fixture(scope="module")
def both(solved):
    """Our result, and PySCF's D and G in atomic orbitals."""
    result = solved("hydrogen", 3, **CCSD)
    solver = cc.CCSD(scf.RHF(result.molecule()).run(conv_tol=1e-12)).run(conv_tol=1e-10)
    return result, solver.make_rdm1(ao_repr=True), solver.make_rdm2(ao_repr=True)


def test_the_energy_of_each_pair_of_blocks(both):
    result, rdm1, rdm2 = both
    cumulant = rdm2 - np.einsum("pq,rs->pqrs", rdm1, rdm1) + np.einsum("ps,rq->pqrs", rdm1, rdm1) / 2
    terms = cumulant * result.molecule().intor("int2e") / 2
    # By symmetry, each electron's first index may stand for both of its two.
    expected = (terms + terms.transpose(1, 0, 2, 3)).reshape((3, 4) * 4).sum(axis=(1, 2, 3, 5, 6, 7)) / 2
    found = compute_properties(result, ["correlation"])["correlation"]
    assert found["by_block"] == pytest.approx(expected.sum(axis=1), abs=1e-6)
    assert found["energy"] == pytest.approx(terms.sum(), abs=1e-6)
    for a, b, energy in found["by_pair"]:
        assert energy == pytest.approx(expected[a, b] * (1 + (a != b)), abs=1e-6)


def test_the_hole_is_the_change_of_the_density_and_holds_one_electron(both):
    result, rdm1, rdm2 = both
    mol = result.molecule()
    here = mol.eval_gto("GTOval", [[0.3, 0.2, 3.5]])[0]
    exchange, cumulant = hole(result, here)
    expected = np.einsum("p,q,pqrs->rs", here, here, rdm2) / (here @ rdm1 @ here) - rdm1
    assert exchange + cumulant == pytest.approx(expected, abs=1e-5)
    assert np.vdot(exchange + cumulant, mol.intor("int1e_ovlp")) == pytest.approx(-1, abs=1e-5)


def test_the_picture_is_of_a_correlated_level_and_a_point_near_the_chain(sampled):
    datasets = {"ccsd": sampled("hydrogen", 3, 1, Level(**CCSD)), "hf": sampled("hydrogen", 12, 5)}
    report = Correlation(dataset="ccsd").run({}, datasets)
    assert report["hole_electrons"] == pytest.approx(-1, abs=1e-5)
    assert np.array(report["series"]["hole"])[50, 80] < 0 and draw(report, "png").startswith(b"\x89PNG")
    for fields, message in (
        ({"dataset": "hf"}, "no 2-RDM"),
        ({"dataset": "ccsd", "point": [9, 0, 0]}, "no electrons"),
    ):
        with pytest.raises(InputError, match=message):
            Correlation(**fields).run({}, datasets)
