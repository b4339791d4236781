"""Time polyrdm and its peers, and print the tables of docs/speed.md. It takes an hour and a half.

    python -m benchmarks.speed REFERENCE STRUCTURES [--only PART ...]

It needs the `benchmark` extra, Ergo, PostgreSQL's and Redis's programs, and a machine that does nothing else.
"""

import argparse
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.reference_speed import plain_ccsd, plain_dft
from benchmarks.report import header
from benchmarks.speed import service as http
from benchmarks.speed import structures
from benchmarks.speed.features import features
from benchmarks.speed.kernel import against_peak
from benchmarks.speed.timing import fresh, seconds
from tests.service.harness import Service
from tests.service.servers import Servers

PARTS = ("chains", "solids", "ergo", "library", "predictions", "datasets", "features")


def library(reference):
    from benchmarks.speed.library import against_bare_arithmetic, against_qmlearn  # Only this needs QMLearn.

    against_qmlearn(reference)
    against_bare_arithmetic()
    against_peak()


def predictions():
    pyscf = seconds(plain_dft, *fresh(9, 1))
    with (
        TemporaryDirectory() as folder,
        Servers() as servers,
        Service(Path(folder), **servers.settings()) as service,
    ):
        http.latency(service, "PostgreSQL and Redis", pyscf)
    with TemporaryDirectory() as folder, Service(Path(folder)) as service:
        http.scaling(service, pyscf)
        http.energy(service, pyscf)
        http.gradient(service)
        http.latency(service, "embedded", pyscf)


def served(part, *arguments):
    with TemporaryDirectory() as folder, Service(Path(folder)) as service:
        for carbons in (20, 200):  # The fast worker and the heavy one each load the model once.
            structures.fetch(service, "h5", *structures.texts(structures.drawn(carbons)))
        return part(service, *arguments)


def chains(folder):
    pyscf = served(structures.against_pyscf, folder)
    served(structures.coils)
    structures.by_command(folder)
    return pyscf


def datasets():
    with TemporaryDirectory() as folder, Service(Path(folder)) as service:
        http.dataset(service, fresh(4, 20), {"method": "b3lyp", "basis": "6-31g*"}, plain_dft)
        http.dataset(
            service, fresh(4, 10), {"method": "ccsd", "basis": "sto-3g"}, partial(plain_ccsd, basis="sto-3g")
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("reference", type=Path)
    parser.add_argument("structures", type=Path, help="the folder of polyethylene.pdb and gly30.xyz")
    parser.add_argument("--ergo-carbons", type=int, default=46, help="the most that it ends in half an hour")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    header("Work", "Against", "Theirs", "Ours", "Ratio")
    answers = {}
    parts = {
        "chains": partial(chains, arguments.structures),
        "solids": lambda: served(structures.solids, answers.get("chains")),
        "ergo": partial(served, structures.against_ergo, arguments.ergo_carbons),
        "library": partial(library, arguments.reference),
        "predictions": predictions,
        "datasets": datasets,
        "features": partial(features, arguments.reference),
    }
    for name in arguments.only:
        answers[name] = parts[name]()
