"""What the API accepts and refuses at submission."""

import pytest
from sqlalchemy import insert

from models_store.tables import Job, new_id
from tests.service.harness import checked, refusal
from tests.service.samples import LADDER, ladder

PE = {"family": "polyethylene", "monomers": 2}
SET = ladder(3, name="set", count=2)
BAD_REQUESTS = [
    ("references", {"monomers": 2}, 422, "family: it is missing"),
    ("references", PE | {"family": "nylon"}, 404, "polyethylene"),
    ("references", {"family": "polyethylene", "sequence": ["X", "Y"]}, 422, "sequence[0]"),
    ("references", PE | {"monomers": 0}, 422, "monomers"),
    ("references", PE | {"monomers": 10**6}, 422, "monomers"),
    ("references", PE | {"distances": [1.3]}, 422, "need 3 distances"),
    ("references", PE | {"distances": [1.3, -1, 1.3]}, 422, "distances[1]"),
    ("references", PE | {"level": {"basis": "/tmp/basis"}}, 422, "level.basis"),
    ("references", PE | {"level": {"method": "b4lyp"}}, 422, "level.method"),
    ("references", PE | {"monomer": 3}, 422, "monomer: there is no such field"),
    ("references", PE | {"cumulant_range": 2}, 422, "cumulant_range"),
    ("references", PE | {"properties": ["colour"]}, 422, "properties[0]"),
    ("references?wiat=5", PE, 422, "wiat: there is no such parameter"),
    ("references?wait=nan", PE, 422, "wait"),
    ("datasets", SET | {"name": "../set"}, 422, "name"),
    ("datasets", SET | {"name": "a\0"}, 422, "name"),
    ("datasets", SET | {"count": None}, 422, "count"),
    ("datasets", SET | {"count": 10**6}, 422, "count"),
    ("datasets", SET | {"count": 20_000, "monomers": 90_000}, 422, "limit"),
    ("datasets", SET | {"count": 500, "sigma": 0.5, "seed": 0}, 422, "sigma"),
    ("datasets", SET | {"count": None, "conformations": [[2, 2], [2]]}, 422, "conformations[1]"),
    ("datasets", SET | {"count": None, "conformations": [[2, 2]], "sigma": 0.1}, 422, "sigma"),
    ("datasets", SET | {"sequences": [3, 4]}, 422, "monomers"),
    ("datasets", SET | {"monomers": None, "sequences": [3, ["X"]]}, 422, "sequences[1]"),
    ("models", {"name": "m", "datasets": ["none"]}, 404, "datasets: there is no dataset none"),
    ("predictions", {"model": "none", "monomers": 9}, 404, "model: there is no model none"),
    ("families", LADDER, 409, "name"),
    ("families", LADDER | {"name": "x", "blocks": {"H2": [["Xx", 0, 0, 0]]}}, 422, "blocks.H2[0][0]"),
    ("families", LADDER | {"name": "x", "nominal_distances": [["H2", "H2", 0.1]]}, 422, "overlap"),
    ("nothing", {}, 404, "POST /v1/nothing"),
]
BAD_BODIES = [
    (b'{"family": "polyethylene", "monomers": 1, "distances": [NaN]}', "distances[0]"),
    (b'{"family": "polyethylene", "monomers": 1, "distances": [1e999]}', "distances[0]"),
    (b'{"family": "\\ud800"}', "family"),
    (b'{"\\ud800": 1}', "body"),
    (b'{"family": ', "not JSON"),
    (b"", "body"),
]


def test_bad_input_names_its_field_and_leaves_nothing(idle_api):
    api = idle_api()
    for path, body, status, words in BAD_REQUESTS:
        assert words in refusal(api.post(f"/v1/{path}", json=body), status), (path, body)
    for content, words in BAD_BODIES:
        answer = api.post("/v1/references", content=content, headers={"Content-Type": "application/json"})
        assert words in refusal(answer), content
    assert "Content-Type" in refusal(api.post("/v1/references", data={"family": "polyethylene"}))
    assert api.get("/v1/jobs").json() == {"items": [], "next": None}
    assert len(api.get("/v1/families").json()["items"]) == 4


def test_an_idempotency_key_makes_a_post_safe_to_repeat(idle_api):
    api, key = idle_api(), {"Idempotency-Key": "first try"}
    first, second = (api.post("/v1/datasets", json=SET, headers=key) for _ in range(2))
    assert (second.status_code, second.json()) == (202, first.json())
    assert "Idempotency-Key" in refusal(api.post("/v1/datasets", json=SET | {"count": 3}, headers=key))
    assert "name" in refusal(api.post("/v1/datasets", json=SET | {"name": "SET"}), 409)
    assert api.post("/v1/families", json=LADDER, headers=key).status_code == 201
    assert len(api.get("/v1/jobs").json()["items"]) == 1


def test_a_queued_job_can_be_cancelled_retried_and_deleted(idle_api):
    api = idle_api()
    path = api.post("/v1/datasets", json=SET).headers["location"]
    assert "not ready" in refusal(api.get("/v1/datasets/set"), 409)
    assert "cancel" in refusal(api.delete(path), 409)
    assert "queued" in refusal(api.get(f"{path}/rdm1"), 409)
    assert api.get(path, params={"wait": 0.01}).json()["status"] == "queued"
    for action, status in (("cancel", "cancelled"), ("retry", "queued"), ("cancel", "cancelled")):
        assert api.post(f"{path}/{action}").json()["status"] == status
        assert {row["status"] for row in api.get(f"{path}/rows").json()["items"]} == {status}
    checked(api.post("/v1/datasets", json=SET))
    assert "name" in refusal(api.post(f"{path}/retry"), 409)
    checked(api.delete(path))


def test_limits_are_refused(idle_api, monkeypatch):
    api = idle_api(max_queued=3, max_body=1000, max_import=2000)
    checked(api.post("/v1/datasets", json=SET))
    assert "limit is 3" in refusal(api.post("/v1/datasets", json=SET | {"name": "more"}), 429)
    for path, limit in (("/v1/references", 1000), ("/v1/datasets/import?name=big", 2000)):
        for body in (b" " * (limit + 1), iter([b" " * limit, b" "])):
            assert f"{limit / 1000} KB" in refusal(api.post(path, content=body), 413)
    assert not any(api.store.files.scratch.iterdir())
    monkeypatch.setattr(api.store.files, "free_bytes", lambda: 10)
    assert "disk: the job needs about" in refusal(api.post("/v1/references", json=ladder(9)))


@pytest.mark.parametrize("filters", [{}, {"status": "failed"}, {"kind": "reference"}])
def test_pages_cover_a_list_once(idle_api, filters):
    api = idle_api()
    jobs = [
        {"id": new_id(), "kind": kind, "status": status, "label": "", "spec": {}}
        for kind in ("reference", "prediction")
        for status in ("failed", "succeeded") * 3
    ]
    with api.store.write() as change:
        change.session.execute(insert(Job), jobs)
    seen, cursor = [], {}
    while cursor is not None:
        page = api.get("/v1/jobs", params={"limit": 3, **filters, **cursor}).json()
        seen += [job["id"] for job in page["items"]]
        cursor = page["next"] and {"cursor": page["next"]}
    assert seen == [job["id"] for job in reversed(jobs) if filters.items() <= job.items()]


def test_health_names_what_is_down(idle_api):
    assert (
        refusal(idle_api().get("/health"), 503)
        == "down: fast workers, medium workers, heavy workers, reference workers"
    )
