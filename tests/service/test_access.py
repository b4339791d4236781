"""Who may use the service."""

from click.testing import CliRunner

from app.cli import main
from tests.service.harness import refusal
from tests.service.samples import ladder


def test_with_keys_every_route_but_health_needs_one(idle_api):
    api = idle_api(api_keys="first, second")
    key = {"Authorization": "Bearer second"}
    routes = api.get("/openapi.json", headers=key).json()["paths"]
    for path, methods in (routes | dict.fromkeys(("/", "/docs", "/openapi.json"), ("get",))).items():
        for method in methods:
            assert (api.request(method, path).status_code == 401) == (path != "/health"), path
    for wrong in ("Bearer third", "Bearer ", "Bearer first, second", "first", "Basic !", "Basic Og=="):
        refusal(api.get("/v1/jobs", headers={"Authorization": wrong}), 401)
    assert api.get("/v1/jobs", headers=key | {"Host": "lab.example"}).status_code == 200
    assert api.get("/v1/jobs", auth=("anyone", "first")).status_code == 200
    refusal(api.get("/v1/jobs", headers=key | {"Origin": "https://other.example"}), 403)


def test_without_keys_another_origin_can_neither_read_nor_submit(idle_api):
    api = idle_api()
    hosts = ("rebound.example:8000", "127.0.0.1.example", "localhost.example:8000")
    origins = ("https://other.example", "http://127.0.0.1:9000", "null")
    for headers in [{"Host": host} for host in hosts] + [{"Origin": origin} for origin in origins]:
        refusal(api.get("/v1/jobs", headers=headers), 403)
        refusal(api.post("/v1/references", json=ladder(2), headers=headers), 403)
    for host in ("127.0.0.1:8000", "localhost:9000", "[::1]:8000", "localhost"):
        assert api.get("/v1/jobs", headers={"Host": host, "Origin": f"http://{host}"}).json()["items"] == []


def test_another_address_needs_keys(tmp_path):
    arguments = ["serve", "--host", "0.0.0.0", "--data-dir", str(tmp_path / "data")]
    result = CliRunner().invoke(main, arguments, env={"POLYRDM_API_KEYS": " , "})
    assert result.exit_code == 2 and "POLYRDM_API_KEYS" in result.output
    assert not (tmp_path / "data").exists()
