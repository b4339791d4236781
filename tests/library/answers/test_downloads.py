"""Each format is read back by a program other than ours."""

from dataclasses import replace

import ase.io.cube
import h5py
import iodata
import numpy as np
import pytest
import scipy.sparse
import trexio
from iodata.overlap import compute_overlap
from pyscf import ao2mo, dft, gto, scf
from pyscf.tools import molden
from scipy.special import sph_harm_y

from polyrdm.chain import Chain
from polyrdm.downloads import convert, limits, npy_bytes
from polyrdm.errors import InputError
from polyrdm.level import Level
from polyrdm.level.molecule import block_sizes
from polyrdm.requests import Output
from polyrdm.result import Result
from polyrdm.result import file as result_module
from polyrdm.result.file import FileSink, ResultFile
from polyrdm.sparse import BlockSparse, Layout
from polyrdm.structure import Frames
from tests.marks import needs_trexio

POLARISED = [{"basis": "6-31g*"}, {"basis": "6-31g*", "cartesian": True}, {"basis": "cc-pvdz"}]


@pytest.fixture
def download(tmp_path):
    def download(result, format, tensor="rdm1", part="cumulant", **choice):
        if result is not None:
            result.save(tmp_path / "result.h5")
        return convert(tmp_path / "result.h5", tensor, format, part, tmp_path / f"out.{format}", **choice)

    return download


@pytest.fixture
def ccsd(solved):
    return solved("fluoride", 2, method="ccsd", basis="6-31g")


def banded(chain, level, reach):
    """A result of any size, filled with random numbers."""
    layout = Layout.band(block_sizes(chain, level), 2, reach)
    dense = np.random.default_rng(0).normal(size=(layout.n_orbitals,) * 2)
    return Result(chain, level, BlockSparse.from_dense(dense + dense.T, layout))


def test_npy_and_npz_hold_the_matrix_when_it_comes_in_pieces(download, families, monkeypatch, tmp_path):
    monkeypatch.setattr(result_module, "_PIECE", 500)
    result = banded(Chain.build(families["polyamide"], 2), Level(basis="sto-3g"), 3)
    assert np.array_equal(scipy.sparse.load_npz(download(result, "npz")).toarray(), result.rdm1.dense())
    assert np.array_equal(np.load(path := download(result, "npy")), result.rdm1.dense())
    with ResultFile(tmp_path / "result.h5") as file:
        assert npy_bytes(file, Output(format="npy")) == path.read_bytes()


def test_a_batch_has_a_leading_axis_and_other_formats_pick_a_row(download, families, tmp_path):
    result = banded(Chain.build(families["polyethylene"], 2), Level(basis="sto-3g"), 2)
    with FileSink(
        Frames.of(result.chain, result.chain.sample(2, 0)), result.level, tmp_path / "result.h5"
    ) as writer:
        for row in range(2):
            writer.append("rdm1", replace(result.rdm1, values=result.rdm1.values * (row + 1)), row)
    dense = result.rdm1.dense()
    assert np.array_equal(np.load(download(None, "npy")), [dense, 2 * dense])
    assert np.array_equal(scipy.sparse.load_npz(download(None, "npz", row=1)).toarray(), 2 * dense)
    second = replace(result, structure=result.chain.at(result.chain.sample(2, 0)[1])).molecule()
    assert np.load(download(None, "npy", "overlap"))[1] == pytest.approx(second.intor("int1e_ovlp"), abs=1e-9)
    with pytest.raises(InputError, match="pick one with row"):
        download(None, "npz")


def test_the_full_2rdm_gives_the_energy_and_its_blocks_agree_with_it(download, ccsd):
    mol, full = ccsd.molecule(), np.load(download(ccsd, "npy", "rdm2", "full"))
    one_electron = mol.energy_nuc() + np.vdot(scf.hf.get_hcore(mol), ccsd.rdm1.dense())
    assert one_electron + np.vdot(mol.intor("int2e"), full) / 2 == pytest.approx(
        ccsd.summary["energy"], abs=1e-6
    )
    for part, dense in (("full", full), ("cumulant", np.load(download(None, "npy", "rdm2")))):
        for block in ((0, 0, 1, 1), (1, 0, 0, 1), (1, 1, 0, 1)):
            found = np.load(download(None, "npy", "rdm2", part, block=block))
            assert found == pytest.approx(dense[ccsd.cumulant.layout.slices(block)], abs=1e-14)
    with h5py.File(download(None, "h5", "rdm2", "full")) as file:
        assert "G[pqrs] = L[pqrs]" in file.attrs["conventions"]


@pytest.mark.parametrize("level", POLARISED)
def test_overlap_keeps_the_electron_count(download, solved, level):
    result = solved("fluoride", 2, method="hf", **level)
    overlap = scipy.sparse.load_npz(download(result, "npz", "overlap")).toarray()
    assert overlap == pytest.approx(result.molecule().intor("int1e_ovlp"), abs=1e-9)
    assert np.vdot(overlap, np.load(download(None, "npy"))) == pytest.approx(20, abs=1e-8)
    for block in ((1, 0), (1, 1)):
        found = np.load(download(None, "npy", "overlap", block=block))
        assert found == pytest.approx(overlap[result.rdm1.layout.slices(block)], abs=1e-12)


@pytest.mark.parametrize("level", POLARISED)
@pytest.mark.filterwarnings("ignore::iodata.utils.LoadWarning")
def test_molden_is_read_by_iodata_and_pyscf(download, solved, level):
    result = solved("fluoride", 2, method="hf", **level)
    data = iodata.load_one(str(path := download(result, "molden")))
    norms = np.diag(data.mo.coeffs.T @ compute_overlap(data.obasis, data.atcoords) @ data.mo.coeffs)
    assert data.mo.occs @ norms == pytest.approx(20, abs=1e-6)
    mol, _, orbitals, occupations, *_ = molden.load(path)
    assert scf.RHF(mol).energy_tot(orbitals * occupations @ orbitals.T) == pytest.approx(
        result.summary["energy"], abs=1e-7
    )


@pytest.mark.parametrize("level", POLARISED[:2])
def test_cube_is_read_by_iodata_and_ase(download, solved, level):
    result = solved("fluoride", 2, method="hf", **level)
    cube = iodata.load_one(str(path := download(result, "cube"))).cube
    assert cube.data.sum() * np.linalg.det(cube.axes) == pytest.approx(20, abs=2e-3)
    values, atoms = ase.io.cube.read_cube_data(str(path))
    assert atoms.positions == pytest.approx(result.chain.coordinates, abs=1e-5)

    mol, points = result.molecule(), np.indices(values.shape).reshape(3, -1).T @ cube.axes + cube.origin
    exact = dft.numint.eval_rho(mol, dft.numint.eval_ao(mol, points), result.rdm1.dense())
    altered = ~np.isclose(values.ravel(), exact, rtol=1e-4, atol=1e-6)
    assert altered.sum() <= 8 * mol.natm
    assert values.min() >= 0


def trexio_orbitals(file, points):
    """[points, atomic orbitals] by the formulas of TREXIO's specification."""

    def read(name):
        return getattr(trexio, f"read_{name}")(file)

    weights, columns = read("basis_coefficient") * read("basis_prim_factor"), []
    for shell, momentum in enumerate(read("basis_shell_ang_mom").tolist()):
        x, y, z = (points - read("nucleus_coord")[read("basis_nucleus_index")[shell]]).T
        r, own = np.sqrt(x**2 + y**2 + z**2), read("basis_shell_index") == shell
        radial = (
            read("basis_shell_factor")[shell]
            * np.exp(-np.outer(r**2, read("basis_exponent")[own]))
            @ weights[own]
        )
        if read("ao_cartesian"):
            powers = [(a, b) for a in range(momentum, -1, -1) for b in range(momentum - a, -1, -1)]
            columns += [radial * x**a * y**b * z ** (momentum - a - b) for a, b in powers]
            continue
        for m in range(momentum + 1):
            harmonic = (-1) ** m * sph_harm_y(momentum, m, np.arccos(z / r), np.arctan2(y, x))
            solid = radial * r**momentum * harmonic * np.sqrt(4 * np.pi / (2 * momentum + 1))
            columns += [solid.real] if m == 0 else [np.sqrt(2) * solid.real, np.sqrt(2) * solid.imag]
    return np.array(columns).T * read("ao_normalization")


@pytest.mark.parametrize("level", POLARISED)
@needs_trexio
def test_trexio_keeps_the_density_and_the_electron_count(download, solved, level):
    result = solved("fluoride", 2, method="hf", **level)
    mol, points = result.molecule(), np.random.default_rng(0).normal(1, 1.5, (50, 3))
    with trexio.File(str(download(result, "trexio")), "r") as file:
        orbitals = trexio.read_mo_coefficient(file).T
        rdm1 = orbitals @ trexio.read_rdm_1e(file) @ orbitals.T
        assert np.vdot(rdm1, trexio.read_ao_1e_int_overlap(file)) == pytest.approx(20, abs=1e-8)
        assert trexio.read_electron_num(file) == 20
        assert not trexio.has_rdm_2e(file)
        values = trexio_orbitals(file, points)
    expected = dft.numint.eval_rho(mol, dft.numint.eval_ao(mol, points), result.rdm1.dense())
    assert ((values @ rdm1) * values).sum(axis=1) == pytest.approx(expected, abs=1e-10)


@needs_trexio
def test_trexios_2rdm_gives_the_ccsd_energy(download, ccsd):
    mol, points = ccsd.molecule(), np.random.default_rng(0).normal(1, 2, (2000, 3))
    with trexio.File(str(download(ccsd, "trexio")), "r") as file:
        on_points = trexio_orbitals(file, points) @ trexio.read_mo_coefficient(file).T
        indices, values, *_ = trexio.read_rdm_2e(file, 0, trexio.read_rdm_2e_size(file))
        rdm1, energy = trexio.read_rdm_1e(file), trexio.read_nucleus_repulsion(file)
    orbitals = np.linalg.lstsq(dft.numint.eval_ao(mol, points), on_points)[0]
    p, q, r, s = indices.T
    repulsion = ao2mo.restore(1, ao2mo.full(mol, orbitals), mol.nao)
    energy += (
        np.vdot(rdm1, orbitals.T @ scf.hf.get_hcore(mol) @ orbitals) + values @ repulsion[r, p, s, q] / 2
    )
    assert energy == pytest.approx(ccsd.summary["energy"], abs=1e-6)
    assert values[(p == r) & (q == s)].sum() == pytest.approx(20 * 19, abs=1e-5)


@needs_trexio
def test_core_potentials_reach_trexio_and_molden(download, solved):
    result = solved("iodide", 2, method="hf", basis="def2-svp")
    with trexio.File(str(download(result, "trexio")), "r") as file:
        assert trexio.read_ecp_z_core(file).tolist() == [28, 0, 28, 0]
        assert trexio.read_nucleus_charge(file).sum() == trexio.read_electron_num(file) == 52
        local = trexio.read_ecp_max_ang_mom_plus_1(file)[0]
        columns = (
            getattr(trexio, f"read_ecp_{name}")(file)
            for name in ("nucleus_index", "ang_mom", "power", "exponent", "coefficient")
        )
        found = [terms for atom, *terms in zip(*columns, strict=True) if atom == 0]
    expected = [
        [local if momentum < 0 else momentum, power - 2, *term[:2]]
        for momentum, by_power in gto.basis.load_ecp("def2-svp", "I")[1]
        for power, terms in enumerate(by_power)
        for term in terms
    ]
    assert np.array(sorted(found)) == pytest.approx(np.array(sorted(expected)))
    assert molden.load(download(None, "molden"))[3].sum() == pytest.approx(52)


@pytest.mark.parametrize(
    ("format", "choice", "message"),
    [
        ("npy", {"tensor": "rdm2"}, "gives a 1-RDM only"),
        ("npy", {"block": (0, 1, 2)}, "give 2 building blocks"),
        ("npy", {"block": (0, 120)}, "from 0 to 119"),
        ("npz", {"block": (0, 1)}, "npy only"),
        ("npy", {"row": 1}, "no such conformation"),
        ("molden", {"tensor": "overlap"}, "give npy, npz"),
        ("npy", {}, "above the limit .* format=npz"),
        *((format, {}, "limited to 2000 orbitals, not 2164; npz") for format in ("molden", "cube", "fchk")),
        pytest.param("trexio", {}, "limited to 2000 orbitals, not 2164; npz", marks=needs_trexio),
    ],
)
def test_a_refusal_names_the_way_out_and_leaves_no_file(
    download, families, monkeypatch, tmp_path, format, choice, message
):
    monkeypatch.setattr(limits, "MAX_DENSE_BYTES", 10**6)
    chain = Chain.build(families["polyethylene"], 60)
    layout = Layout.band(block_sizes(chain, Level()), 2, 0)
    with pytest.raises(InputError, match=message):
        download(Result(chain, Level(), BlockSparse(layout, np.ones(layout.offsets[-1]))), format, **choice)
    assert [path.name for path in tmp_path.iterdir()] == ["result.h5"]


def test_a_trexio_without_hdf5_names_the_cure(download, ccsd, monkeypatch):
    monkeypatch.setattr("polyrdm.downloads.trexio.HAS_HDF5", False)
    with pytest.raises(InputError, match="libhdf5-dev"):
        download(ccsd, "trexio")
