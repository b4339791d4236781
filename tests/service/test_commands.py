import json
import subprocess
import sys
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
import scipy.sparse
from click.testing import CliRunner

import polyrdm
from app.cli import main
from app.commands import analysing, display
from polyrdm.analysis import AnyAnalysis
from polyrdm.client import connection
from polyrdm.family import Family
from tests.library.polymers import dataset_of, sampled
from tests.service.samples import LADDER
from tests.service.servers import free_port

HF = "--method hf --basis sto-3g"


@pytest.fixture(autouse=True)
def alone(tmp_path, monkeypatch):
    """An empty folder, and a default address at which nothing listens."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("POLYRDM_URL", raising=False)
    monkeypatch.setattr("polyrdm.client.client.DEFAULT_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setattr(connection, "FIRST_CONTACT_SECONDS", 0)


@pytest.fixture
def served(alone, service, monkeypatch):
    monkeypatch.setenv("POLYRDM_URL", service.url)


def run(line, code=0):
    outcome = CliRunner().invoke(main, line, catch_exceptions=False)
    assert outcome.exit_code == code, outcome.output
    return outcome.stderr if code else outcome.stdout


def answer(line):
    return json.loads(run(f"{line} --json"))


def test_help_and_import_load_no_heavy_library():
    script = "import sys, polyrdm, app.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "pydantic", "pyscf", "httpx", "sqlalchemy"} & set(loaded.split())


def test_files_of_one_name_are_analysed_apart():
    for folder, monomers in (("a", 3), ("b", 5)):
        Path(folder).mkdir()
        dataset_of(Path(folder, "my rows.h5"), sampled(Family(**LADDER), monomers, 1, seed=0)).close()
    curves = answer("analyse falloff --dataset 'a/my rows.h5' --dataset 'b/my rows.h5'")["curves"]
    assert {curve["source"]: len(curve["largest"]) for curve in curves} == {"a-my-rows": 3, "b-my-rows": 5}


def test_a_shipped_model_needs_no_service():
    assert "n_orbitals      364" in run("predict polyethylene --monomers 10 -o pe.npz -o pe.h5 -o pe.xyz")
    dm, mol = scipy.sparse.load_npz("pe.npz").toarray(), polyrdm.load_result("pe.h5").molecule()
    assert np.vdot(dm, mol.intor("int1e_ovlp")) == pytest.approx(mol.nelectron, abs=1e-4)
    assert np.allclose(dm, polyrdm.predict("polyethylene", monomers=10).rdm1.dense())
    assert sorted(path.name for path in Path().iterdir()) == ["pe.h5", "pe.npz", "pe.xyz"]
    run("convert pe.h5 -o block.npy --block 0,1")
    assert np.array_equal(np.load("block.npy"), dm[:20, 20:38])


def test_a_chain_is_the_same_however_it_is_given():
    Path("a.xyz").write_text(run("xyz polyethylene -n 8 --strain 0.02"))
    chain = answer("xyz polyethylene --xyz a.xyz")
    assert chain["distances"] == pytest.approx([1.02 * 1.28202668] * 15)
    row = ",".join(map(str, chain["distances"]))
    Path("a.csv").write_text(f"{row}\n{row}\n")
    ways = [
        "-n 8 --strain 0.02",
        "--xyz a.xyz",
        f"--sequence {','.join(chain['sequence'])} --distances {row}",
    ]
    energies = [answer(f"energy polyethylene {way}")["local_strain_energy"] for way in ways]
    energies += answer("energy polyethylene -n 8 --csv a.csv")["local_strain_energy"]
    assert energies[0] > 1e-3 and energies == pytest.approx([energies[0]] * 5, abs=1e-7)


def test_charges_and_scans_are_tables():
    lines = run("relax polyethylene -n 8 --tension 1 -p charges").splitlines()
    assert lines[-17].split() == ["block", "name", "mulliken", "lowdin"]
    assert sum(float(line.split()[2]) for line in lines[-16:]) == pytest.approx(0, abs=1e-4)
    named = answer("predict polyethylene -n 8 -p charges")
    assert len(named["sequence"]) == len(named["charges"]["mulliken"]["blocks"]) == 16
    head, *rows = run("scan polyethylene -n 8 --strains 0,0.01").splitlines()
    assert "force_nn" in head and [float(row.split()[0]) for row in rows] == [0, 0.01]


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("predict polyethylene", 2, "exactly one of --monomers"),
        ("predict polyethylen -n 8", 2, "there are flexible, polyamide, polyethylene"),
        ("predict polyethylene -n 8 --strain 0.2 -o a.npz", 2, "add --extrapolate"),
        ("predict polyethylene -n 8 --strain nan", 2, "finite"),
        ("predict polyethylene -n 8 -o a.txt", 2, "give .npy, .npz"),
        ("predict polyethylene -n 8 -o missing/a.npz", 2, "does not exist"),
        ("predict polyethylene -n 8 -p colour", 2, "'dipole'"),
        ("predict polyethylene -n 8 --rdm2 a.npy", 2, "1-RDM only"),
        ("predict polyethylene -n 40000 -o a.molden", 2, "limited to 2000 orbitals"),
        ("predict polyethylene -n 8 --detach -o a.npz", 2, "jobs wait ID"),
        ("train a.h5 -o b.h5", 2, "no such file"),
        ("jobs list", 3, "polyrdm serve"),
    ],
)
def test_a_fault_has_its_message_and_exit_code_and_leaves_no_file(line, code, message):
    assert message in run(line, code)
    assert not list(Path().iterdir())


def test_a_familys_file_goes_round(served):
    Path("mine.json").write_text("\ufeff" + run("families show polyamide").replace("polyamide", "mine"))
    run("families add mine.json")
    assert answer("families show mine") == answer("families show polyamide") | {"name": "mine"}
    assert "mine" in run("families list")
    Path("bad.json").write_text(json.dumps(LADDER | {"start": "He"}))
    assert "bad.json: start: He is not a block" in run("families add bad.json", 2)
    Path("bad.json").write_text(json.dumps(LADDER | {"name": "my ladder"}))
    assert "bad.json: name: a name is a letter or digit" in run("families add bad.json", 2)


def test_from_a_dataset_to_a_prediction_on_the_service_and_on_files(served):
    run(f"datasets compute shell {LADDER['name']} -n 5 --count 4 --seed 1 {HF}")
    assert answer("datasets extend shell --count 2")["rows"] == answer("datasets show shell")["rows"] == 6
    assert "holdout" in run("train shell --name shell --holdout 1 --set r_c=3")
    assert "hf/sto-3g" in run("datasets list") and "shell" in run("models list")
    run("datasets export shell -o rows.h5")
    run("train rows.h5 -o here.h5 --holdout 1 --set r_c=3")
    assert "one of the datasets" in run("train rows.h5 -o rows.h5", 2)
    assert answer("models show here.h5")["settings"] == answer("models show shell")["settings"]
    scores = [answer(f"evaluate {pair}")["rdm1_rmse"] for pair in ("shell shell", "here.h5 rows.h5")]
    assert scores[0] == pytest.approx(scores[1], rel=1e-3)
    run("predict shell -n 9 -o there.npy")
    run("predict here.h5 -n 9 -o here.npy")
    assert np.allclose(np.load("there.npy"), np.load("here.npy"), atol=1e-6)
    run("analyse matrix --model here.h5 --set monomers=8 -o map.json")
    assert len(json.loads(Path("map.json").read_text())["sequence"]) == 8
    assert answer("datasets import rows.h5 --name shell-copy")["rows"] == 6
    run("datasets delete shell-copy")
    run("datasets show shell-copy", 2)


def test_a_detached_job_is_fetched_later(served):
    job = run(f"reference {LADDER['name']} -n 3 --method ccsd --basis sto-3g --detach").strip()
    assert answer(f"jobs wait {job} --cumulant l.npy")["n_electrons"] == 6
    assert np.load("l.npy").shape == (6,) * 4
    assert job in run("jobs list --kind reference") and "succeeded" in run(f"jobs show {job}")


def test_a_prediction_can_be_detached(served):
    assert answer(f"jobs wait {run('predict polyethylene -n 9 --detach').strip()}")["n_orbitals"] == 328


def test_a_shipped_model_that_does_not_load_is_reported(tmp_path, monkeypatch):
    (tmp_path / "broken.h5").write_text("cut short")
    monkeypatch.setattr("polyrdm.models.FOLDER", tmp_path)
    assert run("predict broken -n 9", 2).strip().endswith("use an intact copy")


def test_a_cancelled_job_exits_with_1(served):
    job = run("reference polyethylene -n 8 --grid-level 9 --detach").strip()
    run(f"jobs cancel {job}")
    assert "cancelled" in run(f"jobs wait {job}", 1)


def test_every_analysis_is_offered():
    kinds = get_args(get_args(AnyAnalysis)[0])
    assert {kind.model_fields["analysis"].default for kind in kinds} == set(analysing.ANALYSES)


def test_text_cannot_steer_the_terminal():
    assert display.table([{"program": "a\x1b[2Jb\nc"}]) == "program\na?[2Jb c"
