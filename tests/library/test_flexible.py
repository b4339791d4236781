"""The flexible model: its kernels against libcint, its training, and the shipped one against PySCF."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyscf import dft, gto, lib

import polyrdm
from benchmarks.flexible.alkanes import coil, crystal
from benchmarks.flexible.conformers import conformation
from benchmarks.flexible.motions import moved_back, scrambled, torsion_scan
from polyrdm import InputError, Structure
from polyrdm.chain import Chain
from polyrdm.dataset import Dataset, write_dataset
from polyrdm.evaluation import evaluate
from polyrdm.flexible import lattice, solution, sources
from polyrdm.flexible import model as flexible_model
from polyrdm.flexible.potential import add_integrals
from polyrdm.integrals.primitives import primitives
from polyrdm.level import Level
from polyrdm.level.molecule import molecule
from polyrdm.prediction import run_prediction
from polyrdm.reference import run_reference
from polyrdm.requests import PredictionSpec
from polyrdm.result.file import ResultFile
from polyrdm.sparse import BlockSparse
from polyrdm.sparse.compiled import kernel_threads
from polyrdm.sparse.tiles import Tiles
from polyrdm.structure import Frames
from polyrdm.structure.space import connected
from tests.library.polymers import POLYETHYLENE, dataset_of, rmse, sampled, trained

SMALL = Level(method="pbe0", basis="sto-3g", grid_level=1)


def drawn(smiles, seed=0, **options):
    return Structure(*conformation(smiles, seed, **options))


def predicted(structure, model="flexible", **fields):
    return polyrdm.predict(model, structure=structure, **fields)


@pytest.mark.parametrize(
    "level", [Level(), Level(basis="6-31g*", cartesian=True), Level(basis="cc-pvtz")], ids=str
)
def test_the_integrals_are_libcints_near_and_far(level):
    water, random = drawn("O"), np.random.default_rng(0)
    places = [[0, 0, 0], [2.9, 0.3, 0]] + [
        [4.0 * step, 3 * (-1) ** step, 1] for step in range(2, 8 * (level == Level()))
    ]
    structure = Structure(
        water.elements * len(places), np.vstack([water.positions + place for place in places])
    )
    mol, shells = molecule(structure, level), {name: sources.learned_shells(name) for name in "HO"}
    charges = np.pad(random.dirichlet(np.ones(6), mol.natm) * structure.numbers[:, None], ((0, 0), (0, 4)))
    aux, scales = sources.source_molecule(mol, shells)
    amplitudes = 0.03 * random.normal(size=aux.nao)
    found, overlap = (Tiles.zeros(np.ones((1, 1), bool), mol.nao) for _ in range(2))
    with kernel_threads(2) as pool:
        add_integrals(
            found,
            overlap,
            primitives(structure, level),
            sources.placed_sources(structure, charges, amplitudes),
            pool,
        )
    found.complete()
    overlap.complete()

    for atom, (start, name) in enumerate(zip(aux.aoslice_by_atom()[:, 2], structure.elements, strict=True)):
        spherical = amplitudes[start:][: sum(momentum == 0 for momentum, _ in shells[name])]
        charges[atom, sources.CARRIER] -= spherical.sum() - spherical[sources.CARRIER]
    free, sizes = sources.source_molecule(mol, {name: [(0, k) for k in range(10)] for name in "HO"})
    packed = sources.integrals(mol, aux) @ (scales * amplitudes) + sources.integrals(mol, free) @ (
        sizes * charges.ravel()
    )
    core = mol.intor("int1e_nuc") + mol.intor("int1e_kin")
    assert found.values[1] == pytest.approx(lib.unpack_tril(packed) + core, abs=1e-5)
    assert overlap.values[1] == pytest.approx(mol.intor("int1e_ovlp"), abs=1e-7)


@pytest.fixture(scope="module")
def alcohols(tmp_path_factory):
    molecules = [
        drawn(smiles, seed, kelvin=600) for seed in range(5) for smiles in ("CCO", "CCCCO", "CCCCC", "CO.CO")
    ]
    return dataset_of(tmp_path_factory.mktemp("alcohols") / "rows.h5", molecules, SMALL)


@pytest.fixture(scope="module")
def model(alcohols):
    return trained(alcohols, holdout=1)


def test_small_molecules_teach_a_longer_one(model, alcohols, tmp_path):
    model.save(tmp_path / "model.h5")
    structure = drawn("CCCCCO", 7, kelvin=250)
    result, exact = (
        predicted(structure, tmp_path / "model.h5", extrapolate=True),
        run_reference(structure, SMALL),
    )
    dense, overlap = result.rdm1.dense(), result.molecule().intor("int1e_ovlp")
    assert (error := rmse(dense, exact.rdm1)) < rmse(
        result.molecule().RHF().get_init_guess(), exact.rdm1
    ) / 15
    assert 1 / 3 < error / result.summary["estimated_rmse"] < 3
    assert dense @ overlap @ dense == pytest.approx(2 * dense, abs=1e-6)
    assert np.vdot(dense, overlap) == pytest.approx(structure.numbers.sum(), abs=1e-6)
    assert [(scores.conformations, scores.seen_in_training) for scores in model.info.metrics] == [(1, 0)]
    assert evaluate(model, alcohols).seen_in_training == 19


def test_a_dataset_of_structures_keeps_its_atoms_and_its_fock_matrices(alcohols, tmp_path):
    alcohols.verify()
    structure, solver = (
        alcohols.structure(5),
        molecule(alcohols.structure(5), SMALL).RKS(xc="pbe0").density_fit(SMALL.auxbasis),
    )
    solver.grids.level = 1
    assert structure.name == "C4H10O"
    assert alcohols.fock(5) == pytest.approx(solver.get_fock(dm=alcohols.rdm1(5)), abs=1e-5)
    row = run_reference(drawn("O"), SMALL)
    for fock, cause in ((27.2 * row.fock, "give it in hartree"), (row.fock[::-1, ::-1], "FDS")):
        write_dataset(tmp_path / "wrong.h5", [replace(row, fock=fock)])
        with Dataset(tmp_path / "wrong.h5") as wrong, pytest.raises(InputError, match=cause):
            wrong.verify()


def test_each_method_says_what_it_cannot_learn(alcohols, tmp_path):
    correlated = dataset_of(
        tmp_path / "ccsd.h5", [drawn("O", seed) for seed in range(2)], Level(method="ccsd", basis="sto-3g")
    )
    for dataset, spec, cause in (
        (alcohols, {"method": "paper"}, "learns from chains"),
        (alcohols, {"settings": {"r_q": 3}}, "has no settings"),
        (correlated, {}, "learns DFT or HF"),
    ):
        with pytest.raises(InputError, match=cause):
            trained(dataset, **spec)


def test_chains_without_fock_matrices_teach_it_too(tmp_path):
    *rows, other = sampled(POLYETHYLENE, 2, 7, seed=0)
    model = trained(
        dataset_of(tmp_path / "rows.h5", rows, Level(method="hf", basis="sto-3g", cartesian=True)),
        method="flexible",
    )
    found = polyrdm.predict(
        model, family="polyethylene", monomers=2, distances=other.distances, extrapolate=True
    )
    assert rmse(found.rdm1.dense(), run_reference(other, model.level).rdm1) < 5e-4


def test_the_shipped_model_agrees_with_pyscf_on_a_molecule_it_never_saw():
    structure = drawn("CCC(=O)NCCO", kelvin=300)
    result = predicted(structure, properties=["dipole", "charges"])
    solver = (
        gto.M(atom=list(zip(structure.elements, structure.positions, strict=True)), basis="6-31g*", verbose=0)
        .RKS(xc="b3lypg")
        .density_fit()
    )
    exact = run_reference(structure, Level(), guess=result.rdm1.dense()).rdm1
    assert (error := rmse(result.rdm1.dense(), exact)) * np.sqrt(len(exact) / 360) < 2e-4
    assert 1 / 2 < error / result.summary["estimated_rmse"] < 2
    assert result.summary["dipole_debye"] == pytest.approx(solver.dip_moment(dm=exact), abs=0.1)
    assert result.summary["charges"]["mulliken"]["atoms"] == pytest.approx(
        solver.mulliken_pop(dm=exact)[1], abs=1e-2
    )


@pytest.fixture(scope="module")
def pair():
    structure = drawn("CC(=O)NC.COC", pull=0.2, kelvin=300)
    return structure, predicted(structure).rdm1.dense()


@settings(max_examples=5, deadline=None, derandomize=True)
@given(seed=st.integers(0, 2**16))
def test_the_matrix_moves_with_the_molecule(pair, seed):
    structure, dense = pair
    moved, turn, order = scrambled(structure, seed)
    assert rmse(moved_back(predicted(moved), turn, order), dense) < 2e-6


def test_the_matrix_is_smooth_as_pairs_cross_the_cutoff():
    matrices = [
        predicted(structure).rdm1.dense()
        for structure in torsion_scan(drawn("CCCCCC", kelvin=200), (2, 3), 0.5, 24)
    ]
    assert abs(np.diff(matrices, 4, axis=0)).max() / 3 < 1e-5


@pytest.mark.parametrize(
    ("smiles", "cause"),
    [
        ("CCCCl", r"not the element of atom 3 \(Cl\).*polyrdm learn"),
        ("CC=CC", r"nothing like the bond between atom [12] \(C\) and atom [12] \(C\)"),
        ("CC(=O)C", r"nothing like the angle between atom [03] \(C\) and atom 1 \(C\)"),
        ("C1CC1", r"the angle .* is [56].*°, outside the model's range"),
        ("[NH3+]CC(=O)[O-]", r"nothing like the bond .*N4"),
    ],
)
def test_unseen_chemistry_is_refused_with_its_atoms(smiles, cause):
    with pytest.raises(InputError, match=cause):
        predicted(drawn(smiles, kelvin=100))


def test_a_strained_bond_is_refused_or_else_pointed_at():
    structure = drawn("CCCCCCCC", kelvin=100)
    carbon, hydrogen = max(structure.bonds.tolist())
    positions = structure.positions.copy()
    arm = positions[hydrogen] - positions[carbon]
    positions[hydrogen] = positions[carbon] + 1.45 * arm / np.linalg.norm(arm)
    strained = Structure(structure.elements, positions)
    with pytest.raises(InputError, match=rf"atom {carbon} \(C\) and atom {hydrogen} \(H\).* is 1.4.* Å"):
        predicted(strained)
    usual, forced = predicted(structure).summary, predicted(strained, extrapolate=True).summary
    assert {entry["atom"] for entry in forced["least_sure"][:2]} == {carbon, hydrogen}
    assert forced["estimated_rmse"] > 1.1 * usual["estimated_rmse"]


def test_a_small_gap_is_refused(monkeypatch):
    gap = run_reference(water := drawn("O", kelvin=100), Level())
    monkeypatch.setattr(flexible_model, "LEAST_GAP", 27.211 * (gap.lumo - gap.homo) + 0.3)
    with pytest.raises(InputError, match=r"predicted gap is 9\.\d+ eV"):
        predicted(water)


def test_it_takes_a_familys_chain_and_agrees_with_the_axial_model():
    chain = Chain.build(POLYETHYLENE, 7)
    found = polyrdm.predict("flexible", family="polyethylene", monomers=7)
    assert found.chain.sequence == chain.sequence
    assert rmse(found.rdm1.dense(), polyrdm.predict("polyethylene", monomers=7).rdm1.dense()) < 1.5e-4
    with pytest.raises(InputError, match="straight chains, such as"):
        polyrdm.relax("flexible", family="polyethylene", monomers=7)


@pytest.mark.parametrize(
    "structure", [scrambled(coil(45, 0), 0)[0], crystal(160, 0)], ids=["coil", "crystal"]
)
def test_sparse_products_agree_with_diagonalising_within_their_budget(structure, monkeypatch):
    monkeypatch.setattr(solution, "MOST_DIAGONALISED", 10**4)
    exact = predicted(structure)
    monkeypatch.setattr(solution, "MOST_DIAGONALISED", 0)
    found = predicted(structure)
    dense, overlap = found.rdm1.dense(), found.molecule().intor("int1e_ovlp")
    budget = np.sqrt(found.summary["estimated_rmse"] ** 2 - exact.summary["estimated_rmse"] ** 2)
    assert rmse(dense, exact.rdm1.dense()) < 2 * budget < exact.summary["estimated_rmse"]
    assert dense @ overlap @ dense == pytest.approx(2 * dense, abs=3e-4)
    assert found.summary["trace"] == pytest.approx(structure.numbers.sum(), abs=1e-3)
    assert found.summary["predicted_gap_ev"] == pytest.approx(exact.summary["predicted_gap_ev"], rel=0.02)
    assert [entry["atom"] for entry in found.summary["least_sure"]] == [
        entry["atom"] for entry in exact.summary["least_sure"]
    ]


def test_surroundings_far_from_any_in_training_are_refused_even_past_the_ranges():
    frames = Frames.of(drawn("C1CO1", kelvin=100))
    with pytest.raises(InputError, match=r"expects errors of .* around atom 2 \(O\)"):
        list(polyrdm.load_model("flexible").stream(frames, purified=True, extrapolate=False))


@pytest.mark.parametrize("count", [2, 9])
def test_each_frame_of_a_trajectory_is_what_it_is_alone(count, tmp_path):
    start = drawn("CCO.CC", kelvin=200)
    apart = connected(len(start.numbers), start.bonds) > 0
    away = start.positions[apart].mean(axis=0) - start.positions[~apart].mean(axis=0)
    frames = [start.positions + np.outer(apart, step * away) for step in range(count)]
    spec = PredictionSpec(structure={"elements": start.elements, "positions": np.array(frames).tolist()})
    run_prediction(polyrdm.load_model("flexible"), spec, tmp_path / "frames.h5")
    with ResultFile(tmp_path / "frames.h5") as file:
        stored = [file.tensor("rdm1", row) for row in range(count)]
    for positions, found in zip(frames, stored, strict=True):
        assert found.dense() == pytest.approx(predicted(start.at(positions)).rdm1.dense(), abs=1e-9)
    assert len(stored[-1].values) < len(stored[0].values) or count == 2


def test_a_cartesian_basis_takes_the_sparse_route_too(monkeypatch):
    model = polyrdm.load_model("flexible")
    operator, structure = replace(model.operator, level=Level(cartesian=True)), coil(12, 0)
    exact = BlockSparse.join(list(solution.Solution(operator, structure, 1).pieces())).dense()
    monkeypatch.setattr(solution, "MOST_DIAGONALISED", 0)
    found = BlockSparse.join(list(solution.Solution(operator, structure, 2).pieces())).dense()
    assert rmse(found, exact) < 3e-5


def test_the_lattice_integrates_as_pyscfs_grid_does():
    structure, level = drawn("CO", kelvin=300), Level(basis="6-31g*")
    weights = np.random.default_rng(0).normal(size=(1, 3, lattice.ROOTS))
    mol = molecule(structure, level)
    found = Tiles.zeros(np.ones((1, 1), bool), mol.nao)
    with kernel_threads(2) as pool:
        lattice.add_lattice_terms([found], structure, level, "CHO", weights, 0.3, pool)
    found.complete()

    grid = dft.Grids(mol).set(level=5).build()
    by_element = np.zeros((3, grid.size))
    for name, place, (scale, height) in zip(
        structure.elements, mol.atom_coords(), lattice.atom_densities(structure), strict=True
    ):
        squares = scale * np.square(grid.coords - place).sum(axis=1)
        by_element["CHO".index(name)] += (
            height * np.exp(-np.outer(squares, lattice.EXPONENTS)) @ lattice.SHARES
        )
    total = by_element.sum(axis=0) + 1e-30
    powers = total ** (np.arange(1, lattice.ROOTS + 1)[:, None] / 6)
    potential = (weights[0] @ powers * by_element).sum(axis=0) / total
    # Only these have no primitive that the lattice widens.
    smooth = np.repeat([mol.bas_exp(shell).max() < 1.5 for shell in range(mol.nbas)], np.diff(mol.ao_loc))
    values = mol.eval_gto("GTOval", grid.coords)[:, smooth]
    exact = values.T * (grid.weights * potential) @ values
    assert found.values[1][np.ix_(smooth, smooth)] == pytest.approx(exact, abs=3e-6)
