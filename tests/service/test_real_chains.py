"""Structures over HTTP, in the client and by the command. The library's tests check their science."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from pyscf import gto
from sqlalchemy import select

import polyrdm
from app.cli import main
from benchmarks.flexible.conformers import conformation
from models_store import shipped
from models_store.errors import Problem
from models_store.jobs import lifecycle
from models_store.tables import Job
from polyrdm.client import Refused
from polyrdm.xyz import write_xyz
from tests.service.harness import Service, checked, refusal, succeeded
from tests.service.samples import HF


def frames(smiles, count, **options):
    return [polyrdm.Structure(*conformation(smiles, seed, **options)) for seed in range(count)]


def upload(service, text, format="xyz"):
    return service.http.post("/v1/structures", params={"format": format}, content=text)


def inline(structure):
    return {"elements": structure.elements, "positions": structure.positions.tolist()}


def test_a_trajectory_is_a_batch_of_its_frames(service):
    trajectory = frames("CCOC", 3, kelvin=300)
    entry = checked(upload(service, "".join(map(write_xyz, trajectory)))).json()
    assert (entry["formula"], entry["n_atoms"], entry["n_frames"]) == ("C3H8O", 12, 3)
    batch = service.run("/v1/predictions", model="flexible", structure=entry["id"], properties=["dipole"])
    single = service.run(
        "/v1/predictions", model="flexible", structure=inline(trajectory[2]), properties=["dipole"]
    )
    assert service.matrix(batch)[2] == pytest.approx(service.matrix(single), abs=1e-6)
    assert batch["result"]["dipole_debye"][2] == pytest.approx(single["result"]["dipole_debye"], abs=1e-4)
    assert service.get(f"/v1/jobs/{batch['id']}/heat_map", row=1)["sequence"] == trajectory[0].elements
    assert "it has 3 frames" in refusal(service.http.post("/v1/references", json={"structure": entry["id"]}))
    assert entry in service.get("/v1/structures")["items"]
    checked(service.http.delete(f"/v1/structures/{entry['id']}"))
    assert service.matrix(batch).shape == (3, 72, 72)
    refusal(service.http.post("/v1/predictions", json={"model": "flexible", "structure": entry["id"]}), 404)


def test_what_is_unsound_or_not_covered_is_refused_at_once_and_leaves_no_file(service):
    (ether,), (chloride,), before = frames("COC", 1), frames("CCl", 1), service.stored_files()
    assert "missing" in refusal(upload(service, write_xyz(ether.part(np.arange(7)))))
    assert "not a sound GRO file" in refusal(upload(service, "title\n99\n", "gro"))
    assert "give xyz" in refusal(upload(service, "", "cif"))
    assert service.stored_files() == before
    for request, cause in (
        ({"model": "flexible", "structure": inline(chloride)}, "atom 1 (Cl)"),
        ({"model": "polyethylene", "structure": inline(ether)}, "use the model flexible"),
        ({"model": "flexible", "structure": inline(ether), "monomers": 3}, "no meaning beside structure"),
        (
            {"model": "flexible", "structure": inline(ether) | {"positions": [[0, 0]]}},
            "each of the 9 elements",
        ),
        ({"model": "flexible", "monomers": 9}, "or else a structure"),
        ({"model": "flexible", "structure": "../registry.sqlite"}, "a name is"),
    ):
        assert cause in refusal(service.http.post("/v1/predictions", json=request))


def test_structures_become_references_datasets_and_a_model(service, tmp_path):
    *waters, other = frames("O", 9)
    (tmp_path / "waters.xyz").write_text("".join(map(write_xyz, waters)))
    waters = list(polyrdm.read_structures(tmp_path / "waters.xyz"))
    with polyrdm.Client(service.url, progress=False) as client:
        exact = client.reference(structure=other, level=HF)
        solver = gto.M(atom=list(zip(other.elements, other.positions, strict=True)), verbose=0).RHF().run()
        assert exact.rdm1.dense() == pytest.approx(solver.make_rdm1(), abs=1e-5)
        assert (
            client.submit.dataset("waters", structure=tmp_path / "waters.xyz", count=4, level=HF).wait()[
                "rows"
            ]
            == 4
        )
        with pytest.raises(Refused, match="repeats a row"):
            client.submit.extension("waters", structure=waters[2])
        client.submit.extension("waters", structures=[*waters[1::2], *frames("O.O", 1, pull=0.3)]).wait()
        assert [part["formula"] for part in client.dataset("waters").parts] == ["H2O", "H4O2"]
        content = client.export_dataset("waters", tmp_path / "waters.h5").read_bytes()
        succeeded(checked(service.upload("more-waters", content)).json())
        client.submit.training("water", "more-waters").wait()
        assert client.submit.evaluation("water", "waters").wait()["seen_in_training"] == 9
        model = client.model("water")
        assert (model.method, model.family, model.datasets[0]["name"]) == ("flexible", None, "more-waters")
        found = client.predict("water", structure=other, extrapolate=True)
        assert found.rdm1.dense() == pytest.approx(
            exact.rdm1.dense(), abs=10 * found.summary["estimated_rmse"]
        )
        assert found.summary["estimated_rmse"] < 0.02
        assert client.reference(structure=waters[0], level=HF).summary["started_from"] == "model water"


@pytest.mark.parametrize("served", [False, True])
def test_the_command_takes_a_file_and_says_how_to_lift_a_refusal(service, served, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POLYRDM_URL", service.url if served else "")
    (ether,) = frames("COC", 1, kelvin=200)
    cell = f'Lattice="{np.ptp(ether.positions[:, 0]) + 2.5} 0 0 0 30 0 0 0 30"'
    (tmp_path / "my melt.xyz").write_text(write_xyz(ether).replace("\n\n", f"\n{cell}\n"))
    command = "predict flexible --structure 'my melt.xyz' -p charges -o melt.h5"
    assert "add --cluster" in CliRunner().invoke(main, command).stderr
    assert "without their images" in CliRunner().invoke(main, f"{command} --cluster").stdout
    summary = json.loads(CliRunner().invoke(main, f"{command} --cluster --json").stdout)
    assert summary["charges"] == polyrdm.load_result("melt.h5").summary["charges"]
    assert np.argmin(summary["charges"]["mulliken"]["atoms"]) == 1
    chain = CliRunner().invoke(main, "predict flexible --family polyethylene -n 3 --json")
    assert json.loads(chain.stdout)["n_electrons"] == 50


def test_geometries_of_structures_are_computed_offline(service, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    request = {"structures": list(map(inline, frames("O", 1) + frames("N", 1))), "level": HF}
    (tmp_path / "plan.json").write_bytes(checked(service.http.post("/v1/geometries", json=request)).content)
    for command in ("compute plan.json -o rows", "merge plan.json rows -o merged.h5"):
        assert CliRunner().invoke(main, command).exit_code == 0
    assert (
        succeeded(service.upload("offline-structures", (tmp_path / "merged.h5").read_bytes()).json())[
            "result"
        ]["rows"]
        == 2
    )


def test_a_long_trajectory_runs_in_parts_and_gives_what_one_job_does(service, tmp_path, new_settings):
    trajectory = frames("CCOC", 7, kelvin=300)
    text, request = "".join(map(write_xyz, trajectory)), {"model": "flexible", "properties": ["dipole"]}
    whole = service.run("/v1/predictions", structure=upload(service, text).json()["id"], **request)
    with Service(tmp_path, **new_settings(), part_seconds=0.1) as parted:
        structure, before = upload(parted, text).json()["id"], parted.stored_files()
        job = parted.run("/v1/predictions", structure=structure, **request)
        assert 1 < job["progress"]["done"] == job["progress"]["total"] <= 7
        assert job["result"].keys() == whole["result"].keys()
        assert job["result"]["n_orbitals"] == whole["result"]["n_orbitals"]
        assert np.allclose(job["result"]["dipole_debye"], whole["result"]["dipole_debye"])
        assert parted.matrix(job) == pytest.approx(service.matrix(whole), abs=1e-9)
        assert len(parted.stored_files() - before) == 1
        checked(parted.http.delete(f"/v1/jobs/{job['id']}"))
        assert parted.stored_files() == before

        stopped = parted.submit("/v1/predictions", structure=structure, **request)
        if checked(parted.http.post(f"/v1/jobs/{stopped}/cancel")).json()["status"] == "cancelled":
            checked(parted.http.post(f"/v1/jobs/{stopped}/retry"))
        again = succeeded(parted.wait(stopped))
        assert parted.matrix(again, row=6) == pytest.approx(service.matrix(whole, row=6), abs=1e-9)


def test_a_part_that_fails_ends_its_trajectory_with_the_cause(idle_api):
    api = idle_api(part_seconds=0.01)
    shipped.install_builtins(api.store)
    positions = [each.positions.tolist() for each in frames("CC", 3, kelvin=300)]
    structure = {"elements": frames("CC", 1)[0].elements, "positions": positions}
    job_id = checked(api.post("/v1/predictions", json={"model": "flexible", "structure": structure})).json()[
        "id"
    ]
    with api.store.write() as change:
        parts = change.session.scalars(select(Job).filter_by(parent_id=job_id).order_by(Job.position)).all()
        assert [part.spec["frames"] for part in parts] == [[0, 1], [1, 2], [2, 3]]
        lifecycle.end(change, parts[1], "failed", Problem.of(422, "in frame 1, the gap is closed"))
    job = api.get(f"/v1/jobs/{job_id}").json()
    assert (job["status"], job["error"]["detail"]) == ("failed", "in frame 1, the gap is closed")
    with api.store.read() as session:
        assert not session.scalars(select(Job).filter_by(status="queued")).all()
