"""Each feature over HTTP, through the client and as a command, at a usual size and at ten times that.

The commands run against the service unless a row says otherwise, and their times include Python's start.
"""

import secrets
import subprocess
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.flexible.alkanes import coil
from benchmarks.report import header, row
from benchmarks.speed.timing import duration, seconds
from polyrdm.client import Client
from polyrdm.dataset import Dataset, merge_datasets
from polyrdm.formats import FORMATS
from polyrdm.models import FOLDER
from polyrdm.xyz import write_xyz
from tests.service.harness import POLYRDM, Service, succeeded

MODEL = "polyethylene"
USUAL, SHORTEST = 50, 7
# Molden, cube and TREXIO come from the dense matrix, and stop at PE-55.
DOWNLOADS = {
    "npy": (20, 200),
    "npz": (50, 500),
    "h5": (50, 500),
    "molden": (7, 50),
    "trexio": (7, 50),
    "cube": (7,),
}


class Bench:
    def __init__(self, service, folder):
        self.service, self.client, self.folder = service, Client(service.url, progress=False), folder
        self.names = (f"copy{number}" for number in count())

    def command(self, line, served=True):
        url = ["--url", self.service.url] * served
        subprocess.run([POLYRDM, *line.split(), *url], cwd=self.folder, stdout=subprocess.DEVNULL, check=True)

    def time(self, feature, size, http, client, command):
        ways = (http, client, command and partial(self.command, command))
        row(feature, size, *(way and duration(seconds(way)) for way in ways))

    def job(self, feature, route, kind, command, monomers, **fields):
        self.time(
            feature,
            f"PE-{monomers}",
            lambda: self.service.run(route, model=MODEL, monomers=monomers, **fields),
            lambda: getattr(self.client.submit, kind)(MODEL, monomers=monomers, **fields).wait(),
            command and f"{command} {MODEL} --monomers {monomers}",
        )

    def structure(self, structure, properties, format):
        """From the file to the matrix, by the flexible model."""
        path, out = self.folder / "given.xyz", self.folder / f"flexible{FORMATS[format].suffix}"
        path.write_text(text := write_xyz(structure))

        def http():
            upload = self.service.http.post("/v1/structures?format=xyz", content=text).json()
            job = self.service.run(
                "/v1/predictions", model="flexible", structure=upload["id"], properties=properties
            )
            self.service.download(f"/v1/jobs/{job['id']}/rdm1", format=format)

        self.time(
            f"A structure to `{format}`" + "".join(f", with {name}" for name in properties),
            structure.name,
            http,
            lambda: self.client.submit.prediction("flexible", structure=path, properties=properties).download(
                out
            ),
            f"predict flexible --structure {path.name} -o {out.name}"
            + "".join(f" -p {name}" for name in properties),
        )

    def trajectory(self, frames):
        (path := self.folder / "frames.xyz").write_text(text := "".join(map(write_xyz, frames)))

        def http():
            upload = self.service.http.post("/v1/structures?format=xyz", content=text).json()
            self.service.run(
                "/v1/trajectories", model="flexible", structure=upload["id"], properties=["spectrum"]
            )

        self.time(
            "A table of spectra",
            f"{len(frames)} frames of {frames[0].name}",
            http,
            lambda: self.client.trajectory("flexible", structure=path, properties=["spectrum"]),
            f"trajectory flexible {path.name} -p spectrum -o table.csv",
        )

    def model_file(self):
        content, options = (
            (path := FOLDER / "flexible.h5").read_bytes(),
            {"name": next(self.names), "wait": 60},
        )
        self.time(
            "Import of a model",
            "`flexible`",
            lambda: succeeded(
                self.service.http.post("/v1/models/import", params=options, content=content).json()
            ),
            lambda: self.client.import_model(next(self.names), path),
            f"models import {path} --name {next(self.names)}",
        )

    def dataset(self, path):
        with Dataset(path) as dataset:
            size = f"{len(dataset)} rows of PE-7"
        name = next(self.names)
        self.time(
            "Import",
            size,
            lambda: succeeded(self.service.upload(name, path.read_bytes()).json()),
            lambda: self.client.submit.dataset_file(next(self.names), path).wait(),
            f"datasets import {path.name} --name {next(self.names)}",
        )
        self.time(
            "Export",
            size,
            lambda: self.service.download(f"/v1/datasets/{name}/export"),
            lambda: self.client.export_dataset(name, self.folder / "export.h5"),
            f"datasets export {name} -o export.h5",
        )
        self.time(
            "Evaluation",
            size,
            lambda: self.service.run("/v1/evaluations", model=MODEL, dataset=name),
            lambda: self.client.submit.evaluation(MODEL, name).wait(),
            f"evaluate {MODEL} {name}",
        )

    def downloads(self, monomers):
        """Each way has a job of its own, because the service keeps what it has converted."""
        jobs = [self.client.submit.prediction(MODEL, monomers=monomers) for _ in range(3)]
        for job in jobs:
            job.wait()
        for format in (format for format, sizes in DOWNLOADS.items() if monomers in sizes):
            file = self.folder / f"download{FORMATS[format].suffix}"
            self.time(
                f"Download, {format}",
                f"PE-{monomers}",
                partial(self.service.download, f"/v1/jobs/{jobs[0].id}/rdm1", format=format),
                partial(jobs[1].download, file),
                f"jobs wait {jobs[2].id} -o {file.name}",
            )


def features(reference):
    header("Feature", "Size", "HTTP", "Client", "Command")
    with TemporaryDirectory() as name:
        folder = Path(name)
        service = Service(folder)
        start_up = seconds(service.start)
        try:
            row("`serve`, from an empty folder until healthy", None, None, None, duration(start_up))
            _measure(Bench(service, folder), reference)
        finally:
            service.command.stop()


def _measure(bench, reference):
    lines = [f"predict {MODEL} --monomers {monomers} -o alone.npz" for monomers in (USUAL, 10 * USUAL)]
    for line in ["--help", *lines]:
        row(f"`{line}`, no service", None, None, None, duration(seconds(bench.command, line, False)))
    for monomers in (SHORTEST, 10 * USUAL):  # The fast worker and the heavy one each load the model once.
        bench.client.submit.prediction(MODEL, monomers=monomers, properties=["dipole"]).wait()

    for monomers in (USUAL, 10 * USUAL):
        bench.job("Prediction", "/v1/predictions", "prediction", "predict", monomers)
        for name in ("dipole", "charges", "bond_orders"):
            command = f"predict -p {name}"
            bench.job(f"With {name}", "/v1/predictions", "prediction", command, monomers, properties=[name])
        bench.job("Local energy", "/v1/energies", "energies", "energy", monomers)
        bench.job("Relaxation", "/v1/relaxations", "relaxation", "relax", monomers)
        bench.job("Scan of 9 strains", "/v1/scans", "scan", "scan", monomers)
    for name in ("energy", "levels"):
        whole = partial(
            bench.service.run, "/v1/predictions", model=MODEL, monomers=SHORTEST, properties=[name]
        )
        bench.time(f"With {name}, of the whole molecule", f"PE-{SHORTEST} only", whole, None, None)
    for monomers in sorted({monomers for sizes in DOWNLOADS.values() for monomers in sizes}):
        bench.downloads(monomers)
    for carbons in (40, 400):
        structure = coil(carbons, secrets.randbits(32))
        bench.client.submit.prediction("flexible", structure=structure, properties=["dipole"]).wait()
        for properties, format in (
            ([], "npz"),
            (["dipole"], "h5"),
            (["charges"], "h5"),
            (["bond_orders"], "h5"),
            (["spectrum"], "csv"),
            (["esp_charges"], "mol2"),
            *(([], format) for format in ("molden", "fchk") if carbons < 100),
        ):
            bench.structure(structure, properties, format)
        bench.trajectory([coil(10, secrets.randbits(32)) for _ in range(carbons // 4)])
    for monomers in (167, 1670):
        line = f"build *CC(*)Cl -n {monomers} -o built.pdb"
        row(
            "`build`",
            f"{6 * monomers + 2:,} atoms of PVC",
            None,
            None,
            duration(seconds(bench.command, line, False)),
        )
    bench.model_file()
    for copies in (1, 10):
        merge_datasets(path := bench.folder / f"rows{copies}.h5", [reference / "pe7-test.h5"] * copies)
        bench.dataset(path)
