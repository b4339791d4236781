"""Cutting fragments, learning from them with no service, and a dataset of the user's own calculations."""

import shutil
from dataclasses import replace

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyscf import gto
from rdkit import Chem

import polyrdm
from benchmarks.flexible.conformers import conformation
from polyrdm import CalculationError, InputError, Structure
from polyrdm.dataset import Dataset, write_dataset
from polyrdm.evaluation import evaluate
from polyrdm.flexible.domain import Domain
from polyrdm.flexible.features import carried
from polyrdm.flexible.training import FlexibleTraining
from polyrdm.learning import course, offline
from polyrdm.learning.cutting import Cutter
from polyrdm.level import Level
from polyrdm.reference import run_reference
from polyrdm.requests import TrainingSpec
from polyrdm.structure.force_field import lewis_structure

QUICK = {"method": "hf", "basis": "sto-3g"}
OLIGOMERS = {
    "CC(c1ccccc1)CC(c1ccccc1)CC(c1ccccc1)C": ["c1ccccc1"],
    "COC(=O)c1ccc(cc1)C(=O)OCCOC(=O)c1ccc(cc1)C(=O)OC": ["COC(=O)c1ccc(cc1)C(=O)OC"],
    "CC(=O)NCCC(=O)N(C)CC=CC=CCC1CCCCC1": ["CC(=O)NC", "CC=CC=CC", "C1CCCCC1"],
    "CCOCCSCC(C#N)CP(=O)(OC)OC": ["COC", "CC#N"],
}


def drawn(smiles, seed=0):
    return Structure(*conformation(smiles, seed, kelvin=300))


@pytest.fixture(scope="module")
def cutters():
    return {smiles: Cutter(drawn(smiles)) for smiles in OLIGOMERS}


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.sampled_from(list(OLIGOMERS)),
    st.lists(st.integers(0, 999), min_size=1, max_size=2),
    st.integers(0, 14),
)
def test_a_fragment_is_a_closed_shell_of_whole_rings_and_conjugated_groups(cutters, smiles, atoms, size):
    whole, cutter = Chem.MolFromSmiles(smiles), cutters[smiles]
    atoms = np.mod(atoms, len(cutter.structure.numbers))
    piece = Chem.RemoveHs(lewis_structure(cutter.around(atoms, size, np.random.default_rng(0))))
    for part in Chem.GetMolFrags(piece, asMols=True):
        assert whole.HasSubstructMatch(part)
    # A cut through a group would leave some special atom outside of any whole one.
    groups = [Chem.MolFromSmiles(group) for group in OLIGOMERS[smiles]]
    inside = {atom for group in groups for match in piece.GetSubstructMatches(group) for atom in match}
    special = Chem.MolFromSmarts("[#6&!X4,#7,$([#8](~[#6])~[#6])]")
    assert {atom for (atom,) in piece.GetSubstructMatches(special)} <= inside
    assert not piece.HasSubstructMatch(Chem.MolFromSmarts("[#6][OH]"))


def test_weights_carried_to_more_types_of_atom_make_the_same_matrix():
    model, structure = polyrdm.load_model("flexible"), drawn("CC(=O)NCCO")
    operator, old = model.operator, list(model.operator.shared.charges)
    charges = dict(sorted((operator.shared.charges | {"C2": [], "B3": [], "Cl1": []}).items()))
    weights = {name: carried(name.kind, own, old, list(charges)) for name, own in operator.weights.items()}
    wider = replace(operator, shared=operator.shared.model_copy(update={"charges": charges}), weights=weights)
    first, second = (polyrdm.predict(m, structure=structure) for m in (model, replace(model, operator=wider)))
    assert abs(first.rdm1.dense() - second.rdm1.dense()).max() < 1e-6


def test_the_shipped_weights_make_a_few_rows_go_further(tmp_path):
    *references, last = (run_reference(drawn("CC", seed), Level()) for seed in range(5))
    write_dataset(tmp_path / "few", references)
    write_dataset(tmp_path / "other", [last])
    with Dataset(tmp_path / "few") as few, Dataset(tmp_path / "other") as other:
        alone, started = (
            evaluate(
                FlexibleTraining([few], [4], TrainingSpec(), start).run(lambda *_: None), other
            ).rdm1_rmse
            for start in (None, polyrdm.load_model("flexible").operator)
        )
    assert started < alone / 2


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    path = tmp_path_factory.mktemp("learned") / "pvf.h5"
    return path, polyrdm.learn(path, smiles="[*]CC([*])F", level=QUICK, max_references=24, target_rmse=1e-3)


def test_a_learned_model_is_as_good_as_it_says_on_a_longer_chain(learned):
    path, answer = learned
    chain = drawn("CC(F)" * 7 + "C")
    result = polyrdm.predict(path, structure=chain, extrapolate=True)  # Two of its fluorines are very close.
    error = np.std(result.rdm1.dense() - result.molecule().RHF().run().make_rdm1())
    assert error < 2 * result.summary["estimated_rmse"]
    assert error * np.sqrt(result.summary["n_orbitals"] / 360) < 2 * answer["scaled_rmse"] < 2e-3
    assert answer["scaled_rmse"] < 2 * result.summary["estimated_rmse"] * np.sqrt(
        result.summary["n_orbitals"] / 360
    )
    (check,) = polyrdm.load_model(path).info.metrics
    assert (check.seen_in_training, check.conformations) == (0, 1)
    with Dataset(offline.references_of(path)) as references:
        assert len(references) == answer["references"] - 1 < 23  # The loose target ends it early.
    assert {each.name for each in path.parent.iterdir()} == {"pvf.h5", "pvf.references.h5"}


def test_a_refusal_gives_the_command():
    with pytest.raises(InputError, match="polyrdm learn FILE --name"):
        polyrdm.predict("flexible", structure=drawn("CCCl"))


def test_a_model_refuses_longer_conjugation_than_it_saw():
    seen = Domain.around([drawn("CC=CC=CC=CC"), drawn("CC=CC=CC=CC", 1)])
    seen.check_atoms(drawn("CC=CC=CC"), "structure")
    with pytest.raises(InputError, match="8 unsaturated atoms in a row"):
        seen.check_atoms(drawn("CC=CC=CC=CC=CC"), "structure")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"smiles": "[*]CC([*]Cl"}, "does not parse"),
        (
            {"smiles": "*CC(*)C(=O)OCCN(C)CCCl", "max_references": 3},
            r"takes \d+ fragments .* give \d+ or more",
        ),
        ({"smiles": "*C=C*"}, "long conjugation"),
        ({"smiles": "*CC*", "level": {"method": "ccsd"}}, "learns DFT or HF"),
        ({"smiles": "*CC*", "structure": drawn("CC")}, "either a structure or"),
        ({"structure": drawn("CC[Sn](C)(C)C")}, "has Sn; metals"),
        ({"structure": drawn("[NH3+]CCCCC(=O)[O-]")}, "an ion or a radical"),
        ({"structure": drawn("CCC"), "base": "absent.h5"}, "no file of references"),
    ],
)
def test_bad_input_is_refused_before_any_calculation(fields, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        polyrdm.learn(tmp_path / "model.h5", **fields)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("limit", "value", "cause"), [("LEAST_GAP", 99, "gap"), ("UNSOUND", 1e-6, "RMSE")])
def test_an_unsound_model_is_not_made_and_its_references_wait(limit, value, cause, tmp_path, monkeypatch):
    fields = {"structure": drawn("CCC"), "level": QUICK, "max_references": 6}
    monkeypatch.setattr(offline, "cpu_count", lambda: 1)
    monkeypatch.setattr(course, limit, value)
    with pytest.raises(CalculationError, match=cause):
        polyrdm.learn(tmp_path / "model.h5", **fields)
    assert not (tmp_path / "model.h5").exists()
    monkeypatch.setattr(course, limit, 1)
    monkeypatch.setattr(offline, "run_reference", None)
    assert "no larger molecule" in " ".join(polyrdm.learn(tmp_path / "model.h5", **fields)["warnings"])


def solved(seed, method="pbe", chkfile=None, **options):
    water = drawn("O", seed)
    mol = gto.M(
        atom=list(zip(water.elements, water.positions, strict=True)), basis="6-31G", verbose=0, **options
    )
    return (mol.KS(xc=method) if method else mol.HF()).set(chkfile=chkfile).run()


@pytest.mark.parametrize("method", ["pbe", None])
def test_solvers_and_their_checkpoints_make_the_same_dataset(method, tmp_path):
    solvers = [solved(seed, method, str(tmp_path / f"{seed}.chk")) for seed in range(2)]
    stated = {"method": method or "hf", "auxbasis": None}
    for calculations, level in ((solvers, None), ([each.chkfile for each in solvers], stated)):
        with Dataset(polyrdm.collect(calculations, tmp_path / "own.h5", level)) as dataset:
            assert dataset.level == Level(basis="6-31g", **stated)
            assert dataset.energies.tolist() == [each.e_tot for each in solvers]
            assert abs(dataset.rdm1(1) - solvers[1].make_rdm1()).max() < 1e-12
            assert abs(dataset.fock(1) - solvers[1].get_fock()).max() < 1e-4


def test_calculations_that_are_not_what_they_seem_are_refused(tmp_path):
    good = solved(0, chkfile=str(tmp_path / "good.chk"))
    with h5py.File(shutil.copy(good.chkfile, tmp_path / "code.chk"), "r+") as file:
        text = file.pop("mol")[()].decode()
        file["mol"] = text.replace("\"'6-31G'\"", f"\"'' + open({str(tmp_path / 'ran')!r}, 'w').name\"")
    cases = [
        ([good.chkfile], None, "level.method"),
        ([good.chkfile], {"method": "b3lyp"}, "no solution at b3lyp"),
        ([good.chkfile], {"method": "pbe", "basis": "sto-3g"}, "13 orbitals"),
        ([tmp_path / "code.chk"], {"method": "pbe"}, "damaged"),
        ([good, solved(1, "pbe0")], None, "another level"),
        ([solved(0, None, charge=2)], None, "charged"),
        ([solved(0, None, spin=2)], None, "open-shell"),
        ([good.mol.RHF()], None, "not converged"),
        ([good.mol], None, "it is a Mole"),
        ([], None, "none"),
    ]
    for calculations, level, cause in cases:
        with pytest.raises(InputError, match=cause):
            polyrdm.collect(calculations, tmp_path / "own.h5", level)
    assert {path.name for path in tmp_path.iterdir()} == {"good.chk", "code.chk"}
