"""Writes this folder. Run it here with the release of commit 94b5c85 installed, and no later one."""

import json
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

import polyrdm.dataset

LADDER = {
    "name": "ladder",
    "start": "H2",
    "repeat": ["H2"],
    "end": "H2",
    "monomers_in_caps": 2,
    "blocks": {"H2": [["H", -0.37, 0, 0], ["H", 0.37, 0, 0]]},
    "nominal_distances": [["H2", "H2", 2.0]],
}
# The release registered the first, although its hydrogens have no bonds, and computed at the second.
LOOSE = LADDER | {"name": "loose", "blocks": {"H2": [["F", -1, 0, 0], ["H", 1, 0, 0]]}}
YUKAWA = {"method": "camyb3lyp", "basis": "sto-3g", "grid_level": 0}
DFT, CCSD = {"method": "b3lyp", "basis": "sto-3g", "grid_level": 1}, {"method": "ccsd", "basis": "sto-3g"}
EVERYTHING = ["energy", "local_energy", "dipole", "charges", "bond_orders"]
REQUESTS = {
    "dft": {
        "monomers": 6,
        "distances": [1.9, 2.1, 2.0, 2.05, 1.95],
        "properties": [*EVERYTHING, "levels", "gradient"],
    },
    "ccsd": {"monomers": 5, "distances": [1.9, 2.1, 2.0, 2.05], "properties": [*EVERYTHING, "occupations"]},
    "paper": {"monomers": 4, "distances": [1.9, 2.1, 2.0]},
    "polyethylene": {"monomers": 40, "properties": EVERYTHING[1:]},
    "polyamide": {"monomers": 2, "purify": False, "properties": EVERYTHING[1:]},
}


def fill(client):
    submit, expected, arrays = client.submit, {"requests": REQUESTS, "jobs": {}}, {}
    for family in (LADDER, LOOSE):
        client.add_family(family)
    submit.dataset("dft", "ladder", sequences=[4, 5], count=16, seed=1, level=DFT).wait()
    submit.dataset("ccsd", "ladder", monomers=4, count=14, seed=2, level=CCSD).wait()
    submit.dataset("loose", "loose", monomers=2, count=1, seed=3, level=YUKAWA).wait()
    submit.training("dft", "dft", holdout=2).wait()
    submit.training("ccsd", "ccsd").wait()
    submit.training(
        "paper", "ccsd", method="paper", settings={"r_q": 1, "quadratic_spread": 0, "cubic_spread": 0}
    ).wait()
    submit.evaluation("dft", "dft").wait()
    for name in ("dft", "ccsd", "loose"):
        with polyrdm.dataset.Dataset(client.export_dataset(name, f"{name}-dataset.h5")) as dataset:
            arrays |= {f"{name}-energies": dataset.energies, f"{name}-row": dataset.rdm1(len(dataset) - 1)}
            arrays |= {"ccsd-row-cumulant": dataset.cumulant(13).dense()} if name == "ccsd" else {}
    for name, request in REQUESTS.items():
        job = submit.prediction(name, **request)
        result, expected["jobs"][name] = job.load(), job.id
        expected[name] = result.summary
        arrays[f"{name}-products"] = result.rdm1.dense() @ np.cos(np.arange(result.summary["n_orbitals"]))
        if name.startswith("poly"):
            if name == "polyethylene":
                job.delete()
            continue
        client.export_model(name, f"{name}-model.h5")
        job.download(f"{name}-result.h5")
        arrays[f"{name}-overlap"] = np.load(job.download("overlap.npy", "overlap"))
        if result.cumulant is not None:
            arrays[f"{name}-rdm2"] = np.load(job.download("rdm2.npy", "rdm2", part="full"))
    batch = submit.prediction("dft", monomers=4, conformations=[[1.9, 2, 2.1], [2.1, 2, 1.9]])
    batch.download("batch-result.h5")
    arrays["batch"] = np.load(batch.download("batch.npy"))
    reference = submit.reference("ladder", monomers=2, level=CCSD)
    reference.download("reference.cube")
    reference.download("reference.xyz", "xyz")
    arrays["cube"] = np.array(Path("reference.cube").read_text().split("\n", 10)[10].split(), float)[::97]
    expected["jobs"] |= {"reference": reference.id}
    expected["jobs"]["cancelled"] = (
        submit.dataset("unfinished", "ladder", monomers=3, count=3, seed=5, level=DFT).cancel().id
    )
    expected["relaxed"] = client.relax("polyethylene", monomers=7, tension_nn=1.0).summary["distances"]
    next(client.jobs(kind="relaxation")).delete()
    Path("expected.json").write_text(json.dumps(expected))
    np.savez_compressed("expected.npz", **arrays)


if __name__ == "__main__":
    command = [sys.executable, "-m", "app", "serve", "--port", "8765", "--data-dir", "data"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            time.sleep(10)
            fill(polyrdm.Client("http://127.0.0.1:8765"))
        finally:
            server.terminate()
    with sqlite3.connect("data/registry.sqlite", isolation_level=None) as registry:
        # The shipped models' files are too large to keep here, and the service restores them.
        for (file,) in registry.execute("SELECT file FROM models WHERE shipped").fetchall():
            Path(f"data/files/{json.loads(file)['name']}.h5").unlink()
        registry.execute("UPDATE jobs SET expires = NULL, worker = 'node', attempts = '[]'")
        registry.execute("PRAGMA journal_mode = delete")
        registry.execute("VACUUM")
    for name in ("scratch", "downloads", "queues", "logs"):
        shutil.rmtree(f"data/{name}")
    for name in ("overlap.npy", "rdm2.npy", "batch.npy", "reference.cube", "data/registry.sqlite.lock"):
        with suppress(FileNotFoundError):
            Path(name).unlink()
