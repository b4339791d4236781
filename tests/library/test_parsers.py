import json
import os
import subprocess
import sys
from pathlib import Path


def test_a_damaged_file_gives_a_result_or_a_refusal(tmp_path):
    """In a process of its own, which has no threads and so may fork."""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    command = [sys.executable, "-m", "tests.library.fuzzing", "12"]
    ended = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
    assert set(json.loads(ended.stdout.splitlines()[-1])) == {"result", "refusal"}, (
        ended.stdout + ended.stderr
    )
