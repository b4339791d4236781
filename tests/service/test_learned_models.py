"""Learning on the service, and models that travel from one service to another."""

import json
import subprocess

import h5py
import numpy as np
import pytest

import polyrdm
from polyrdm.models import FOLDER
from tests.service.harness import POLYRDM, Service, checked, refusal, succeeded
from tests.service.servers import until

QUICK = {"level": {"method": "hf", "basis": "sto-3g"}, "target_rmse": 1e-3}


def imported(service, name, content):
    return service.http.post("/v1/models/import", params={"name": name, "wait": 120}, content=content)


@pytest.fixture(scope="module")
def learned(service):
    """A job that was cancelled part of the way, and then continued."""
    job = service.submit("/v1/models/learn", name="polyolefin", smiles="*CC*", max_references=12, **QUICK)
    until(lambda: service.get(f"/v1/jobs/{job}")["progress"]["done"] > 1, 120)
    running = service.get(f"/v1/jobs/{job}")
    checked(service.http.post(f"/v1/jobs/{job}/cancel"))
    kept = service.get(f"/v1/jobs/{job}/rows", status="succeeded")["items"]
    checked(service.http.post(f"/v1/jobs/{job}/retry"))
    return running, kept, succeeded(service.wait(job))


def test_a_cancelled_job_goes_on_from_its_finished_references(service, learned):
    running, kept, job = learned
    assert running["progress"]["seconds_left"] >= 0
    assert job["progress"] == {"done": 12, "total": 12}
    assert all(service.get(f"/v1/jobs/{row['id']}")["attempts"] == row["attempts"] for row in kept)
    model, dataset = service.get("/v1/models/polyolefin"), service.get("/v1/datasets/polyolefin-references")
    assert (job["result"]["model"], job["result"]["references"], dataset["rows"]) == (model["id"], 12, 11)
    assert model["datasets"][0]["sha256"] == dataset["file"]["sha256"]
    assert model["metrics"][0]["dataset"].startswith("check on C")


def test_a_built_chain_is_predicted_by_the_commands(service, learned, tmp_path):
    def run(*arguments):
        return json.loads(
            subprocess.run([POLYRDM, *arguments, "--json"], check=True, capture_output=True).stdout
        )

    assert run("build", "*CC*", "-n", "6", "--seed", "1", "-o", tmp_path / "c12.pdb")["formula"] == "C12H26"
    files = "--structure", tmp_path / "c12.pdb", "-o", tmp_path / "c12.h5"
    estimate = run("predict", "polyolefin", *files, "--url", service.url)["estimated_rmse"]
    result = polyrdm.load_result(tmp_path / "c12.h5")
    assert np.std(result.rdm1.dense() - result.molecule().RHF().run().make_rdm1()) < 2 * estimate < 2e-3


def test_a_model_is_taught_more_under_a_new_name(service, learned):
    with polyrdm.Client(service.url) as client:
        answer = client.learn("polyether", smiles="*CCO*", base="polyolefin", max_references=14, **QUICK)
        assert client.dataset(answer["dataset"]).rows == 11 + answer["references"] - 1
        for smiles in ("*CC*", "*CCO*"):
            client.predict("polyether", structure=polyrdm.build(smiles, monomers=5, seed=1))
        with pytest.raises(polyrdm.InputError, match="polyrdm learn"):
            client.predict("polyolefin", structure=polyrdm.build("*CCO*", monomers=5, seed=1))


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"smiles": "*CC"}, 422, "smiles: *CC has 1 *"),
        ({"smiles": "*CC(*)Cl", "max_references": 2}, 422, "max_references: "),
        ({}, 422, "either a structure or"),
        ({"smiles": "*CC*", "base": "polyethylene"}, 422, "base: "),
        ({"smiles": "*CC*", "name": "Flexible"}, 409, "already called"),
        ({"structure": "absent"}, 404, "no structure"),
    ],
)
def test_bad_input_makes_no_job(service, fields, status, cause):
    assert cause in refusal(service.http.post("/v1/models/learn", json={"name": "bad"} | fields), status)


def test_models_travel_with_their_metrics_and_lineage(
    service, learned, model, dataset, tmp_path, new_settings
):
    service.run("/v1/evaluations", model=model, dataset=dataset)
    with Service(tmp_path, **new_settings()) as other:
        for name in (model, "polyolefin"):
            succeeded(
                checked(imported(other, name, service.download(f"/v1/models/{name}/export").read())).json()
            )
            succeeded(
                checked(
                    imported(other, f"{name}2", other.download(f"/v1/models/{name}/export").read())
                ).json()
            )
            here, there = service.get(f"/v1/models/{name}"), other.get(f"/v1/models/{name}2")
            for field, key in (("datasets", "name"), ("datasets", "sha256"), ("metrics", "rdm1_rmse")):
                assert [each[key] for each in there[field]] == [each[key] for each in here[field]] != []
        mine, theirs = (
            each.matrix(each.run("/v1/predictions", model=model, monomers=8)) for each in (service, other)
        )
        assert np.array_equal(mine, theirs)
        request = {"name": "more", "smiles": "*CC*", "base": "polyolefin", **QUICK}
        assert "are not here" in refusal(other.http.post("/v1/models/learn", json=request))
        succeeded(
            other.upload("old", service.download("/v1/datasets/polyolefin-references/export").read()).json()
        )
        other.submit("/v1/models/learn", **request)


def replaced(file, name, change):
    values = change(file.pop(name)[:])
    file[name] = values


def edited(file, name, change):
    change(value := json.loads(file.attrs[name]))
    file.attrs[name] = json.dumps(value)


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("flexible", lambda file: file.attrs.update(version=9), "newer release"),
        ("flexible", lambda file: file.attrs.update(format="polyrdm-dataset"), "format attribute"),
        ("flexible", lambda file: file.attrs.update(history='{"datasets": [{"name": "<b>"}]}'), "damaged"),
        ("flexible", lambda file: file.update(more=h5py.ExternalLink("other.h5", "/")), "is a link"),
        ("flexible", lambda file: file.create_dataset("more", (10**12,), "f4", chunks=(9,)), "far more"),
        ("flexible", lambda file: replaced(file, "weights", lambda values: values * np.nan), "do not fit"),
        ("flexible", lambda file: replaced(file, "classes", lambda names: names[::-1]), "do not fit"),
        ("flexible", lambda file: edited(file, "shared", lambda it: it["lattice"]["C"].pop()), "do not fit"),
        (
            "flexible",
            lambda file: edited(file, "info", lambda it: it["level"].update(basis="sto-3g")),
            "not fit",
        ),
        ("polyethylene", lambda file: replaced(file["rdm1"], "basis", lambda data: data[::-1]), "do not fit"),
    ],
)
def test_a_changed_model_file_is_refused_and_leaves_nothing(service, name, damage, cause, tmp_path):
    (path := tmp_path / "model.h5").write_bytes((FOLDER / f"{name}.h5").read_bytes())
    with h5py.File(path, "r+") as file:
        damage(file)
    before, answer = service.stored_files(), imported(service, "changed", path.read_bytes())
    assert cause in (answer.json()["error"]["detail"] if answer.is_success else refusal(answer))
    assert service.stored_files() == before
    assert service.http.get("/v1/models/changed").status_code == 404
