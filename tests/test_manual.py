"""The manual's `sh` and `python` blocks run as printed. Blocks that install or serve are fenced as `bash`."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.service.harness import POLYRDM, Service

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
PAGES = [
    "README.md",
    "docs/tutorial.md",
    "docs/client.md",
    "docs/structures.md",
    "docs/learning.md",
    "docs/blocks.md",
    "docs/spectra.md",
]


def blocks_of(page):
    return BLOCK.findall((ROOT / page).read_text())


# A page of the first release's manual need not run twice if today's has the same commands.
PAGES += [
    str(path.relative_to(ROOT))
    for path in sorted(ROOT.glob("tests/data/released/manual/*.md"))
    if blocks_of(path) not in [blocks_of(page) for page in PAGES]
]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES)
def test_the_commands_of_a_page_run(page, tmp_path, monkeypatch):
    blocks = blocks_of(page)
    assert blocks
    monkeypatch.chdir(tmp_path)
    with Service(tmp_path, nice=0, threads=1) as service:
        monkeypatch.setenv("POLYRDM_URL", service.url)
        monkeypatch.setenv("PATH", str(POLYRDM.parent), prepend=os.pathsep)
        monkeypatch.setenv("MPLBACKEND", "agg")
        notebook = {}
        for language, code in blocks:
            if language == "sh":
                subprocess.run(["bash", "-euo", "pipefail", "-c", code], check=True)
            else:
                exec(code, notebook)


@pytest.mark.parametrize(
    "page", ["README.md", "CHANGELOG.md", *(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
)
def test_the_links_of_a_page_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", (ROOT / page).read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not ((ROOT / page).parent / target).exists()] == []
