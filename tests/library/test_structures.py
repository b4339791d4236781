"""Structures from files as other programs write them, in periodic cells, and as an axial model's chains."""

import io

import ase.io
import numpy as np
import pytest
import scipy.sparse
from ase import Atoms
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pyscf import scf
from rdkit import Chem
from rdkit.Chem import AllChem

import polyrdm
from benchmarks.flexible.alkanes import CELL, crystal
from benchmarks.flexible.conformers import conformation
from benchmarks.flexible.motions import moved_back, scrambled
from polyrdm import InputError, Structure, read_structures
from polyrdm.axial.recognition import recognised
from polyrdm.chain import Chain
from polyrdm.downloads import convert
from polyrdm.family import builtin_families
from polyrdm.level import Level
from polyrdm.level.overlap import overlap
from polyrdm.prediction import prediction_cost
from polyrdm.reference import run_reference
from polyrdm.reference.energy import rdm_energy
from polyrdm.structure import Frames
from polyrdm.xyz import write_xyz
from tests.library.polymers import (
    COPOLYMER,
    LADDER,
    POLYACETYLENE,
    POLYETHYLENE,
    POLYYNE,
    dataset_of,
    rmse,
    sampled,
    trained,
)

MOLECULE = Chem.AddHs(Chem.MolFromSmiles("ClCC(=O)NCCO"))
AllChem.EmbedMolecule(MOLECULE, randomSeed=1)
ATOMS = Atoms([atom.GetSymbol() for atom in MOLECULE.GetAtoms()], MOLECULE.GetConformer().GetPositions())
NAMES = ["CL1", "CA", "C", "O", "NE", "CD", "CB", "OG", "HA1", "HA2", "HE", "1HD", "2HD", "HG1", "HB2", "HO"]


def by_ase(atoms, format):
    ase.io.write(text := io.StringIO(), atoms, format=format)
    return text.getvalue()


def lines(form):
    rows = enumerate(zip(NAMES, ATOMS.symbols, ATOMS.positions, strict=True), start=1)
    return "".join(form(number, name, element, *xyz) + "\n" for number, (name, element, xyz) in rows)


def mol2(kind):
    atoms = lines(lambda n, name, e, x, y, z: f"{n} {name} {x:.4f} {y:.4f} {z:.4f} {kind(e)} 1 RES 0.0")
    return f"@<TRIPOS>MOLECULE\nname\n16 0 1\nSMALL\nNO_CHARGES\n\n@<TRIPOS>ATOM\n{atoms}@<TRIPOS>BOND\n"


FILES = {
    "plain.xyz": by_ase(ATOMS, "xyz"),
    "extended.extxyz": by_ase(ATOMS, "extxyz"),
    "columns.xyz": "16\nProperties=id:I:1:species:S:1:Z:I:1:pos:R:3\n"
    + lines(lambda n, _, e, *xyz: " ".join(map(str, (n, e, 0, *xyz)))),
    "labels.XYZ": "16\nit's \"E = -1\n"
    + lines(lambda n, _, e, *xyz: "\t".join(map(str, (f"{e.upper()}{n}", *xyz)))),
    "ase.pdb": by_ase(ATOMS, "proteindatabank"),
    "rdkit.pdb": Chem.MolToPDBBlock(MOLECULE),
    "placeholder.pdb": "CRYST1    1.000    1.000    1.000  90.00  90.00  90.00 P 1           1\n"
    + Chem.MolToPDBBlock(MOLECULE),
    "names.pdb": lines(
        lambda n, name, _, x, y, z: f"ATOM  {n:5} {name:4} UNK     1    {x:8.3f}{y:8.3f}{z:8.3f}  1.00  0.00"
    ),
    "one.mol": Chem.MolToMolBlock(MOLECULE),
    "one.sdf": Chem.MolToMolBlock(MOLECULE) + ">  <energy>\n-1.0\n\n$$$$\n",
    "v3000.mol": Chem.MolToV3KMolBlock(MOLECULE),
    "sybyl.mol2": mol2(lambda element: element + ".3" * (element in "CNO")),
    "gaff.mol2": mol2(lambda element: {"C": "c3", "H": "hc", "O": "os", "N": "na", "Cl": "cl"}[element]),
    "names.gro": "title\n16\n"
    + lines(lambda n, name, _, x, y, z: f"    1LIG  {name:>5}{n:5}{x / 10:8.3f}{y / 10:8.3f}{z / 10:8.3f}")
    + "5.0 5.0 5.0\n",
}


@pytest.fixture
def read(tmp_path):
    def read(text, name="frames.xyz"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_structures(tmp_path / name)

    return read


@pytest.mark.parametrize("name", FILES)
def test_a_file_gives_its_atoms_however_it_was_saved(read, name):
    text = FILES[name]
    for saved in (
        text,
        text.rstrip(),
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        text.replace("\n", "\r"),
        text + "\n \n",
    ):
        (structure,) = read(saved, name)
        assert structure.elements == list(ATOMS.symbols)
        assert structure.positions == pytest.approx(ATOMS.positions, abs=6e-3 if "gro" in name else 6e-4)


@pytest.mark.parametrize("name", ["plain.xyz", "one.sdf", "sybyl.mol2", "names.gro", "rdkit.pdb"])
def test_several_frames_are_read_and_a_cut_file_is_refused(read, name):
    assert len(read(FILES[name] * 3, name).frames(cluster=False)) == 3
    for fraction in (0, 0.3, 0.45):
        with pytest.raises(InputError):
            read(FILES[name][: int(fraction * len(FILES[name]))], name)


@pytest.mark.parametrize(
    ("atoms", "cause"),
    [
        (ATOMS[:-2], r"atom \d+ \([CO]\) is bonded to .* missing"),
        (ATOMS[:8], "missing"),
        (ATOMS + Atoms("H", [[9, 9, 9]]), r"atom 16 \(H\) has no bond"),
        (ATOMS + ATOMS, r"atom \d+ .* and atom \d+ .* overlap"),
        (Atoms(ATOMS.symbols, ATOMS.positions / 10), "look like nanometres"),
        (Atoms(ATOMS.symbols, ATOMS.positions / 0.5292), "look like bohr"),
        (
            Atoms("NH4", 0.59 * np.array([[0, 0, 0], [1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])),
            "a radical or an ion",
        ),
    ],
)
def test_an_unsound_structure_is_refused_with_its_atoms(read, atoms, cause):
    with pytest.raises(InputError, match=f"in frame 1, .*{cause}"):
        read(by_ase([ATOMS, atoms], "xyz"))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(seed=st.integers(0, 2**16), format=st.sampled_from(["extxyz", "proteindatabank"]))
def test_a_wrapped_molecule_is_made_whole(tmp_path_factory, seed, format):
    random, atoms = np.random.default_rng(seed), ATOMS[np.random.default_rng(seed).permutation(len(ATOMS))]
    atoms.set_cell([*random.uniform(18, 24, 3), *random.uniform(75, 105, 3)])
    atoms.pbc, distances = True, atoms.get_all_distances()
    atoms.translate(random.normal(size=3))
    atoms.wrap()
    (path := tmp_path_factory.mktemp("cell") / ("a.xyz" if format == "extxyz" else "a.pdb")).write_text(
        by_ase(atoms, format)
    )
    ensemble = read_structures(path)
    assert Atoms(atoms.symbols, ensemble[0].positions).get_all_distances() == pytest.approx(
        distances, abs=1e-2
    )
    assert "without their images" in ensemble.notes[0]


def test_images_that_touch_need_cluster_and_a_frame_is_no_cell(read, tmp_path):
    water, extent = Atoms(*conformation("O", 0)), np.ptp(ATOMS.positions, axis=0)
    read(by_ase(Atoms(water, cell=[3.5, 20, 20], pbc=True), "extxyz"))
    with pytest.raises(InputError, match=r'images touch it \(atom \d .* from an image.*"cluster": true'):
        polyrdm.predict("flexible", structure=tmp_path / "frames.xyz")
    alone = polyrdm.predict("flexible", structure=tmp_path / "frames.xyz", cluster=True)
    assert "without their images" in alone.summary["warnings"][0]
    for cell, periodic in ((extent, True), (0.5 * extent + 2, False), ([2.2, 2.2, 2.2], True)):
        assert not read(by_ase(Atoms(ATOMS, cell=cell, pbc=periodic), "extxyz")).periodic


@pytest.mark.parametrize("repeats", [1, 4])
def test_a_chain_bonded_through_the_cell_is_refused(read, repeats):
    chain = Chain.build(POLYETHYLENE, repeats + 1)
    inner = slice(chain.first_atoms[1], chain.first_atoms[-2])
    atoms = Atoms(
        chain.elements[inner], chain.positions[inner], cell=[9, 9, chain.distances[1:].sum()], pbc=True
    )
    with pytest.raises(InputError, match="bonded through the periodic cell"):
        read(by_ase(atoms, "extxyz"))


def test_limits_and_unlike_frames_are_refused(read):
    with pytest.raises(InputError, match="limit of 10,000 frames"):
        read(FILES["names.gro"] * 10_001, "many.gro")
    with pytest.raises(InputError, match="frame 1 has other atoms"):
        read(by_ase([ATOMS, ATOMS[::-1]], "xyz")).frames(cluster=False)
    with pytest.raises(InputError, match="not read from 'cif' files"):
        read("", "crystal.cif")


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    case=st.sampled_from(
        [
            *((family, n) for family in builtin_families().values() for n in (3, 6, 60)),
            (POLYACETYLENE, 5),
            (POLYYNE, 4),
            (COPOLYMER, list("LABBAAR")),
        ]
    ),
    seed=st.integers(0, 2**16),
)
@example(case=(COPOLYMER, list("LABBAAR")), seed=41)
def test_a_straight_chain_is_recognised_however_it_lies(case, seed):
    (chain,) = sampled(*case, 1, seed)
    chain = chain.at((chain.distances + chain.nominal) / 2)
    found = recognised(scrambled(chain, seed, 3)[0], chain.family).chain
    assert len(found) == len(chain)
    assert min(abs(found.distances[::way] - chain.distances).max() for way in (1, -1)) < 3e-3


@pytest.mark.parametrize(("name", "monomers"), [("polyethylene", 8), ("polyamide", 3)])
def test_an_axial_model_answers_in_the_users_order_and_frame(name, monomers):
    (chain,) = sampled(builtin_families()[name], monomers, 1, seed=1)
    usual = polyrdm.predict(name, monomers=monomers, distances=chain.distances, properties=["local_energy"])
    for decimals in (9, 3):
        structure, turn, order = scrambled(chain, decimals, decimals)
        found = polyrdm.predict(name, structure=structure, properties=["local_energy"])
        assert (
            rmse(moved_back(found, turn, order), usual.rdm1.dense()) < found.summary["estimated_rmse"] < 4e-5
        )
        assert found.summary["local_energy"] == pytest.approx(usual.summary["local_energy"], abs=1e-3)
    with pytest.raises(InputError, match="bent, twisted or another molecule; use the model flexible"):
        polyrdm.predict("polyethylene", structure=Structure(*conformation("C" * 14, 0)))


def test_a_cumulant_turns_with_its_atoms(tmp_path):
    level = Level(method="ccsd", basis="cc-pvdz")
    model = trained(dataset_of(tmp_path / "rows.h5", chains := sampled(LADDER, 2, 3, seed=0), level))
    usual, found = (
        polyrdm.predict(model, structure=each, extrapolate=True)
        for each in (chains[0], scrambled(chains[0], 1)[0])
    )
    energies = [
        rdm_energy(each.structure, level, each.rdm1.dense(), each.cumulant) for each in (usual, found)
    ]
    assert (
        np.ptp(energies)
        < 1e-4
        < abs(energies[0] - rdm_energy(usual.structure, level, usual.rdm1.dense())) / 1000
    )


def test_properties_and_downloads_hold_when_near_atoms_are_far_apart_in_order(tmp_path):
    structure = scrambled(Structure(*conformation("C" * 22, 1, kelvin=200)), 0)[0]
    result = polyrdm.predict("flexible", structure=structure, properties=["dipole", "charges", "bond_orders"])
    mol, dense, summary = result.molecule(), result.rdm1.dense(), result.summary
    assert overlap(structure, result.level).dense() == pytest.approx(
        metric := mol.intor("int1e_ovlp"), abs=1e-8
    )
    assert summary["dipole_debye"] == pytest.approx(scf.hf.dip_moment(mol, dense, verbose=0), abs=1e-4)
    assert summary["charges"]["mulliken"]["atoms"] == pytest.approx(
        scf.hf.mulliken_pop(mol, dense, verbose=0)[1], abs=1e-6
    )
    assert [bond[:2] for bond in summary["bond_orders"] if bond[2] > 0.5] == sorted(structure.bonds.tolist())
    for name in ("result.h5", "result.npz", "result.xyz"):
        result.save(tmp_path / name)
    assert np.array_equal(scipy.sparse.load_npz(tmp_path / "result.npz").toarray(), dense)
    assert np.array_equal(
        polyrdm.load_result(tmp_path / "result.h5").structure.positions, structure.positions
    )
    assert (tmp_path / "result.xyz").read_text() == write_xyz(structure)
    block = np.load(
        convert(
            tmp_path / "result.h5",
            "overlap",
            "npy",
            "full",
            tmp_path / "block.npy",
            bond := tuple(structure.bonds[0]),
        )
    )
    assert block == pytest.approx(metric[result.rdm1.layout.slices(bond)])


def test_a_structures_gradient_is_by_each_coordinate():
    water = Structure(*conformation("O", 0))
    found = polyrdm.predict("flexible", structure=water, properties=["gradient"]).summary["gradient"]
    step = 1e-3 * np.random.default_rng(0).normal(size=(3, 3))
    up, down = (run_reference(water.at(water.positions + way * step), Level()).energy for way in (1, -1))
    assert 2 * np.vdot(found, step) == pytest.approx(up - down, abs=1e-5)


def test_the_unit_cell_of_a_supercell_is_no_cell_and_a_huge_batch_is_refused(read):
    block = crystal(3000, 0)
    assert not read(by_ase(Atoms(block.elements, block.positions, cell=CELL, pbc=True), "extxyz")).periodic
    frames = Frames.of(block, np.repeat(block.positions[None], 300, axis=0))
    with pytest.raises(InputError, match="above the limit of 64"):
        prediction_cost(polyrdm.load_model("flexible").info, frames, None, [])


@pytest.mark.parametrize("smiles", ["C[Se]C", "C[Sn](C)(C)C", "C[Sb](C)C", "C[As](C)C", "CSC", "CP(C)C"])
@pytest.mark.parametrize("columns", [80, 66], ids=["with elements", "names alone"])
def test_an_element_in_capitals_is_not_taken_for_a_lighter_one(smiles, columns, tmp_path):
    AllChem.EmbedMolecule(molecule := Chem.AddHs(Chem.MolFromSmiles(smiles)), randomSeed=1)
    path = tmp_path / "heavy.pdb"
    path.write_text("\n".join(line[:columns] for line in Chem.MolToPDBBlock(molecule).splitlines()))
    assert list(read_structures(path)[0].elements) == [atom.GetSymbol() for atom in molecule.GetAtoms()]
