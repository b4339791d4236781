"""What a newcomer installs and types first."""

import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from tests.service.harness import Service
from tests.test_manual import blocks_of

ROOT = Path(__file__).parents[1]


def test_the_lowest_versions_allowed_are_those_that_are_tested():
    pins = dict(re.findall(r"^([\w.-]+)==(\S+)", (ROOT / "requirements.txt").read_text(), re.MULTILINE))
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    floors = dict(re.fullmatch(r"([\w-]+)(?:\[\w+\])?(?:>=(\S+))?", each).groups() for each in declared)
    assert floors == {name: pins[name] for name in floors}


def test_curl_is_used_as_version_7_76_takes_it_and_saves_no_error():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    calls = [call for page in pages for call in re.findall(r"curl -.*", page.read_text())]
    assert calls and [call for call in calls if "--json" in call or not call.startswith("curl -fsS")] == []


@pytest.mark.skipif(not shutil.which("curl"), reason="it needs curl")
def test_the_readmes_download_leaves_no_file_if_the_job_was_refused(tmp_path):
    code = next(code for _, code in blocks_of("README.md") if "curl" in code).replace('": 50', '": 2')
    with Service(tmp_path, ["--queues", "none"]) as service:
        ended = subprocess.run(["bash", "-c", f"POLYRDM_URL={service.url}\n{code}"], cwd=tmp_path)
    assert ended.returncode and not list(tmp_path.glob("*.npy"))
