"""Schemathesis over the whole OpenAPI document. `--fuzz 300` makes more than 10,000 requests."""

import json
import os
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from app.api.routes.structures import EXAMPLE as WATER
from tests.service.harness import POLYRDM, Service, checked
from tests.service.samples import CCSD, LADDER, ladder

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent


def furnish(service):
    """Things for the fuzzer to name."""
    checked(service.http.post("/v1/families", json=LADDER))
    jobs = [
        service.run("/v1/datasets", name="known", count=6, seed=1, **ladder(4)),
        service.run("/v1/models", name="known", datasets=["known"]),
        service.run("/v1/references", **ladder(3, level=CCSD)),
        service.run("/v1/predictions", model="known", monomers=5),
        service.run("/v1/predictions", model="known", monomers=4, conformations=[[2, 2, 2]] * 2),
    ]
    water = checked(service.http.post("/v1/structures?format=xyz", content=WATER)).json()["id"]
    jobs.append(service.run("/v1/predictions", model="flexible", structure=water))
    ids = {"jobs": [job["id"] for job in jobs], "structures": [water]}
    return {"families": [LADDER["name"]], "datasets": ["known"], "models": ["known"]} | ids


def test_no_request_gets_a_5xx_or_an_undocumented_answer(tmp_path, new_settings, pytestconfig):
    with Service(tmp_path, **new_settings() | {"memory": "2GB"}) as service:
        known = furnish(service)
        # Whatever calculations the fuzzer asks for from now on stay queued.
        service.command.stop()
        service.arguments = ["--queues", "fast"]
        service.start()
        command = [POLYRDM.with_name("schemathesis"), f"--config-file={HERE / 'schemathesis.toml'}", "run"]
        command += [f"{service.url}/openapi.json", f"--max-examples={pytestconfig.getoption('fuzz')}"]
        hooks = {"SCHEMATHESIS_HOOKS": str(HERE / "fuzz_hooks.py")}
        environment = os.environ | hooks | {"KNOWN_NAMES": json.dumps(known)}
        run = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr

        statuses = Counter()
        for family in text_string_to_metric_families(service.http.get("/metrics").text):
            for sample in family.samples:
                if sample.name == "polyrdm_http_request_seconds_count" and sample.labels["route"] != "health":
                    statuses[sample.labels["status"]] += int(sample.value)
        print(f"{statuses.total()} requests: {dict(sorted(statuses.items()))}")
        assert statuses["200"] and statuses["202"] and max(statuses) < "500"
