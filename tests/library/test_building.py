"""Chains from SMILES, read back by RDKit from their coordinates alone."""

import numpy as np
import pytest
from rdkit import Chem
from rdkit.Chem import rdDetermineBonds, rdMolTransforms
from scipy.spatial.distance import pdist, squareform

import polyrdm
from polyrdm import InputError
from polyrdm.xyz import write_xyz

PVC, ETHYLENE = "[*]CC([*])Cl", "[*]CC[*]"


def perceived(structure):
    mol = Chem.MolFromXYZBlock(write_xyz(structure))
    rdDetermineBonds.DetermineBonds(mol, charge=0)
    return mol


def smiles_of(structure, stereo=True):
    return Chem.MolToSmiles(Chem.RemoveHs(perceived(structure)), isomericSmiles=stereo)


def torsions(structure, smarts):
    mol = perceived(structure)
    matches = mol.GetSubstructMatches(Chem.MolFromSmarts(smarts))
    return abs(
        np.array([rdMolTransforms.GetDihedralDeg(mol.GetConformer(), *atoms[:4]) for atoms in matches])
    )


@pytest.mark.parametrize(
    ("smiles", "fields", "expected"),
    [
        (PVC, {"monomers": 3}, "CC(Cl)CC(Cl)CCCl"),
        ("[*:2]CC([*:1])Cl", {"monomers": 2, "ends": ["*O", "*F"]}, "OC(Cl)CC(Cl)CF"),
        (" *C* ", {"monomers": 1}, "C"),
        ("[*]NCCCCCC([*])=O", {"monomers": 2}, "NCCCCCC(=O)NCCCCCC(=O)O"),
        ("[*]O[Si]([*])(C)C", {"monomers": 2}, "O[Si](C)(C)O[Si](C)(C)O"),
        ("*c1ccc(*)s1", {"monomers": 2}, "c1ccc(s1)-c1cccs1"),
        (["*CCO*", "*CS*"], {"monomers": [2, 1], "order": "block"}, "CCOCCOCS"),
        (["*CCO*", "*CS*"], {"monomers": 4, "order": "Alternating"}, "CCOCSCCOCS"),
    ],
)
def test_the_molecule_is_the_one_that_was_asked_for(smiles, fields, expected):
    assert smiles_of(polyrdm.build(smiles, seed=1, **fields), stereo=False) == Chem.CanonSmiles(expected)


@pytest.mark.parametrize(
    ("smiles", "tacticity", "meso"),
    [
        ([PVC], "isotactic", {True}),
        ([PVC], "syndiotactic", {False}),
        ([PVC], "atactic", {True, False}),
        ([PVC, "C(Br)([*:2])C[*:1]"], "isotactic", {True}),
    ],
)
def test_neighbouring_centres_have_the_tacticity(smiles, tacticity, meso):
    chain = polyrdm.build(smiles, monomers=10, tacticity=tacticity, ends=["*C", "*CC"], seed=2)
    matches = perceived(chain).GetSubstructMatches(Chem.MolFromSmarts("[CH2][CH]([Cl,Br])[CH2]"))
    arms = [
        chain.positions[[min(a, b), halogen, max(a, b)]] - chain.positions[c] for a, c, halogen, b in matches
    ]
    hands = np.sign(np.linalg.det(arms))[np.argsort([match[1] for match in matches])]
    assert len(hands) == 10
    assert set(hands[1:] == hands[:-1]) == meso


def test_marked_stereochemistry_is_kept_and_an_open_double_bond_is_reported():
    cis, unmarked = (polyrdm.build(text, monomers=8, seed=3) for text in (r"*C/C=C\C*", "*CC=CC*"))
    assert torsions(cis, "CC=CC").max() < 40
    assert not cis.warnings
    assert set(torsions(unmarked, "CC=CC") > 90) == {True, False}
    assert "cis and trans" in unmarked.warnings[0]
    lactide = polyrdm.build("*O[C@@H](C)C(*)=O", monomers=2, seed=3)
    assert smiles_of(lactide) == Chem.CanonSmiles("O[C@@H](C)C(=O)O[C@@H](C)C(=O)O")


def test_polyethylene_is_a_warm_coil_that_the_shipped_model_serves():
    chain = polyrdm.build(ETHYLENE, monomers=100, seed=4)
    # A melt has about two of five bonds gauche, and a bond of 620 kcal/mol/Å² shakes by 0.03 Å.
    assert 0.2 < (torsions(chain, "CCCC") < 120).mean() < 0.5
    carbons = chain.bonds[(chain.numbers[chain.bonds] == 6).all(axis=1)]
    lengths = squareform(pdist(chain.positions))[tuple(carbons.T)]
    assert lengths.mean() == pytest.approx(1.53, abs=0.015)
    assert 0.02 < lengths.std() < 0.045
    assert 8 < np.sqrt(chain.positions.var(axis=0).sum()) < 45  # A rod's would be 73 Å.
    assert polyrdm.predict("flexible", structure=chain).summary["trace"] == pytest.approx(1602, abs=0.01)


@pytest.mark.parametrize("smiles", ["*CC(*)c1ccccc1", "*CC(*)(C)C(=O)OC"])
def test_a_crowded_chain_has_no_clash(smiles):
    chain = polyrdm.build(smiles, monomers=16, tacticity="isotactic", seed=5)
    far, gaps = Chem.GetDistanceMatrix(perceived(chain)) > 3, squareform(pdist(chain.positions))
    assert gaps[far].min() > 1.6
    assert gaps[far & np.outer(*[chain.numbers > 1] * 2)].min() > 2.5


def test_a_seed_makes_the_chain_again_and_every_format_holds_it(tmp_path):
    first = polyrdm.build([PVC, ETHYLENE], monomers=[2, 3])
    again, other = (polyrdm.build([PVC, ETHYLENE], monomers=[2, 3], seed=first.seed + k) for k in (0, 1))
    assert np.array_equal(first.positions, again.positions)
    assert not np.allclose(first.positions, other.positions)
    assert sorted(first.sequence) == [0, 0, 1, 1, 1]
    for suffix in ("xyz", "PDB", "sdf", "mol"):
        first.save(path := tmp_path / f"chain.{suffix}")
        read = polyrdm.read_structures(path)[0]
        assert read.elements == first.elements
        assert abs(read.positions - first.positions).max() < 1e-3


@pytest.mark.parametrize(
    ("smiles", "fields", "cause"),
    [
        ("[*]CC([*]Cl", {}, "does not parse"),
        ("[*]CC[*] O", {}, "does not parse"),
        ("C=CCl", {}, "has 0 \\*"),
        ("*CC(*)*", {}, "has 3 \\*"),
        ("*C[CH]*", {}, "radical"),
        ("*CC(*)C(=O)[O-]", {}, "an ion"),
        ("*C(C[NH3+])C(*)C(=O)[O-]", {}, "an ion"),
        ("*C[Sn](*)(C)C", {}, "has Sn; metals"),
        ("*C(C)(C)(C)C*", {}, "valence"),
        ("*=CC=*", {}, "single bond"),
        ("*CC.CC*", {}, "not one connected"),
        (ETHYLENE, {"tacticity": "isotactic"}, "no centre"),
        (ETHYLENE, {"ends": ["*C", "C"]}, "ends: C has 0"),
        (ETHYLENE, {"monomers": [2, 3]}, "one number for each"),
        (ETHYLENE, {"monomers": 10**5}, "the limit"),
        ([PVC, ETHYLENE], {"monomers": [1, 3], "order": "alternating"}, "equal numbers"),
    ],
)
def test_bad_input_is_refused_with_its_cause(smiles, fields, cause):
    with pytest.raises(InputError, match=cause):
        polyrdm.build(smiles, **{"monomers": 4} | fields)
