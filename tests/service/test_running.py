"""Operating the running service: failed rows, downloads, deletion, offline work, logs and metrics."""

import base64
import hashlib
import json

import h5py
import numpy as np
import pytest
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

from app.cli import main
from polyrdm.models import shipped_models
from tests.service.harness import checked, refusal, succeeded
from tests.service.samples import ATOMS, CCSD, ladder


def test_a_failed_row_fails_the_job_and_a_retry_touches_no_other(service):
    # CCSD cannot converge on a chain of atoms that have come apart.
    rows = [[0.8, 1.6] * 3 + [0.8], [3.0] * 7, [0.82, 1.5] * 3 + [0.8]]
    request = {"family": ATOMS["name"], "monomers": 8, "level": CCSD, "conformations": rows}
    job = service.wait(service.submit("/v1/datasets", name="torn", **request))
    assert (job["status"], job["progress"]) == ("failed", {"done": 2, "total": 3})
    assert "row 1" in job["error"]["detail"] and "converge" in job["error"]["detail"]
    kept = h5py.File(service.download("/v1/datasets/torn/export"))["distances"][:]
    assert kept.tolist() == [rows[0], rows[2]]

    checked(service.http.post(f"/v1/jobs/{job['id']}/retry"))
    assert service.wait(job["id"])["status"] == "failed"
    assert [len(row["attempts"]) for row in service.get(f"/v1/jobs/{job['id']}/rows")["items"]] == [1, 2, 1]
    assert service.get("/v1/datasets/torn")["rows"] == 2
    service.run("/v1/models", name="torn", datasets=["torn"])


def test_the_same_reference_is_computed_once(service):
    first = service.run("/v1/references", **ladder(2))
    respelt = {"family": "Hydrogen-Ladder", "sequence": ["h2", "H2"], "distances": [2]}
    again = service.http.post("/v1/references", json=respelt | {"level": {"method": "HF", "basis": "STO-3G"}})
    assert (again.status_code, again.json()) == (200, first)
    assert service.run("/v1/references", distances=[2.001], **ladder(2))["id"] != first["id"]
    more = service.run("/v1/references", properties=["dipole"], **ladder(2))
    assert more["result"].items() > first["result"].items()
    assert "SCF" not in service.http.get(f"/v1/jobs/{more['id']}/log").text


@pytest.mark.parametrize("format", ["npy", "npz", "h5"])
def test_a_download_carries_its_checksum_and_resumes(service, model, format):
    job = service.run("/v1/predictions", model=model, monomers=10)
    path = f"/v1/jobs/{job['id']}/rdm1?format={format}"
    whole = checked(service.http.get(path))
    digest = hashlib.sha256(whole.content)
    assert whole.headers["etag"] == f'"{digest.hexdigest()}"'
    assert whole.headers["repr-digest"] == f"sha-256=:{base64.b64encode(digest.digest()).decode()}:"
    rest = service.http.get(path, headers={"Range": "bytes=100-", "If-Range": whole.headers["etag"]})
    assert (rest.status_code, rest.content) == (206, whole.content[100:])
    changed = service.http.get(path, headers={"Range": "bytes=100-", "If-Range": '"another"'})
    assert (changed.status_code, changed.content) == (200, whole.content)


def test_a_damaged_result_is_not_served_and_not_reused(service):
    before = service.stored_files()
    job = service.run("/v1/references", **ladder(5))
    matrix = service.matrix(job)
    (path,) = service.stored_files() - before
    path.write_bytes(path.read_bytes()[:-1] + b"?")
    for format in ("npy", "h5"):
        assert "damaged" in refusal(service.http.get(f"/v1/jobs/{job['id']}/rdm1?format={format}"), 410)
    assert service.matrix(service.run("/v1/references", **ladder(5))) == pytest.approx(matrix, abs=1e-5)


def test_deleting_frees_files_but_not_while_something_depends_on_them(service):
    before, delete = service.stored_files(), service.http.delete
    made = service.run("/v1/datasets", name="brief", count=4, seed=3, **ladder(4))
    service.run("/v1/models", name="brief", datasets=["brief"])
    service.run("/v1/evaluations", model="brief", dataset="brief")
    predicted = service.run("/v1/predictions", model="brief", monomers=4)
    service.download(f"/v1/jobs/{predicted['id']}/rdm1", format="npz")
    rows = service.get(f"/v1/jobs/{made['id']}/rows")["items"]
    assert list((service.data / "logs").glob(f"{rows[0]['id']}*"))

    assert "model" in refusal(delete("/v1/datasets/brief"), 409)
    for path in (f"jobs/{made['id']}", "models/brief", "datasets/brief", f"jobs/{predicted['id']}"):
        checked(service.http.get(f"/v1/{path}"))
        assert delete(f"/v1/{path}").status_code == 204
        refusal(service.http.get(f"/v1/{path}"), 404)
    assert service.stored_files() <= before
    assert not list((service.data / "logs").glob(f"{rows[0]['id']}*"))
    assert not (service.data / "downloads" / predicted["id"]).exists()


def test_a_job_too_large_for_the_workers_is_refused_with_its_estimate(service):
    request = {"family": "polyethylene", "monomers": 40, "level": {"method": "ccsd"}}
    for path, more in (("references", {}), ("datasets", {"name": "huge", "count": 2})):
        detail = refusal(service.http.post(f"/v1/{path}", json=request | more))
        assert "needs about" in detail and "has 8.0 GB" in detail


def test_geometries_are_computed_offline_in_slices_and_imported(service, dataset, tmp_path):
    def run(*arguments):
        return CliRunner().invoke(main, [*map(str, arguments)])

    plan, rows, merged = tmp_path / "plan.json", tmp_path / "rows", tmp_path / "merged.h5"
    plan.write_bytes(checked(service.http.post("/v1/geometries", json=ladder(6, count=3, seed=1))).content)
    assert run("compute", plan, "--slice", "1/2", "-o", rows).exit_code == 0
    early = run("merge", plan, rows, "-o", merged)
    assert early.exit_code == 2 and "beginning with 0, 2" in early.output and not merged.exists()
    assert "row 1: already computed" in run("compute", plan, "-o", rows).output
    assert run("merge", plan, rows, "-o", merged).exit_code == 0
    succeeded(service.upload("offline", merged.read_bytes()).json())
    online, offline = (h5py.File(service.download(f"/v1/datasets/{n}/export")) for n in (dataset, "offline"))
    assert np.abs(online["rdm1_tril"][:3] - offline["rdm1_tril"][:]).max() < 1e-5

    plan.write_bytes(checked(service.http.post("/v1/geometries", json=ladder(6, count=3, seed=2))).content)
    assert "other geometries" in run("compute", plan, "-o", rows).output


def test_shipped_models_are_there_from_the_start_and_stay(service):
    listed = {model["name"]: model for model in service.get("/v1/models")["items"] if model["shipped"]}
    assert set(listed) == set(shipped_models())
    for name, model in listed.items():
        assert (
            model["family"] == (None if name == "flexible" else name.removesuffix("-ccsd"))
            and model["metrics"]
        )
        refusal(service.http.delete(f"/v1/models/{name}"), 409)


def test_logs_are_json_and_metrics_count_jobs(service, dataset):
    entries = [json.loads(line) for line in service.log.read_text().splitlines()]
    assert sum(entry.get("kind") == "row" for entry in entries) >= 12
    families = text_string_to_metric_families(service.http.get("/metrics").text)
    values = {(sample.name, *sample.labels.values()): sample.value for f in families for sample in f.samples}
    assert values["polyrdm_jobs", "dataset", "succeeded"] >= 1
    assert values["polyrdm_workers", "fast"] == service.get("/health")["workers"]["fast"] == 1
