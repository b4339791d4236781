"""Score the default and the paper's CCSD models on the datasets that `ccsd_data` computes.

python -m benchmarks.ccsd_accuracy FOLDER
"""

import argparse
import resource
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.linalg import eigvalsh, sqrtm

from benchmarks.report import header, row
from polyrdm.dataset import Dataset
from polyrdm.evaluation import evaluate
from polyrdm.prediction import predict
from polyrdm.requests import TrainingSpec
from polyrdm.result import Result
from polyrdm.sparse import BlockSparse, Layout
from polyrdm.sparse.natural_orbitals import natural_orbitals
from polyrdm.training import train
from tests.service.harness import Service, succeeded

# Forty rows determine the paper's least squares only with a smaller descriptor than its own.
REDUCED_PAPER = TrainingSpec(method="paper", settings={"quadratic_spread": 1, "cubic_spread": 0})
CASES = [
    ("pe5-sto3g-train", "pe6-sto3g-test", {"default": TrainingSpec(), "paper's, fewer terms": REDUCED_PAPER}),
    ("pe3-631gs-train", "pe3-631gs-test", {"default": TrainingSpec()}),
]


def accuracy(folder):
    titles = (
        "Energy RMSE, kcal/mol",
        "1-RDM RMSE",
        "Cumulant RMSE",
        "Contraction residual",
        "2-RDM trace RMSE",
    )
    header(
        "Training",
        "Model",
        "Test",
        *titles,
        "Occupations",
        "Model, MB",
        "One stored row, MB",
        "Peak so far, GB",
    )
    for training, testing, specs in CASES:
        with Dataset(folder / f"{training}.h5") as data, Dataset(folder / f"{testing}.h5") as test:
            for label, spec in specs.items():
                model, path = train([data], spec), folder / f"model-{training}-{spec.method}.h5"
                peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
                model.save(path)
                found, result = evaluate(model, test, energies=len(test)), predict(model, test.chain(0))
                occupations = natural_orbitals(result.rdm1.dense(), result.molecule().intor("int1e_ovlp"))[0]
                row(
                    *(
                        training,
                        label,
                        testing,
                        found.energy_rmse_kcal_mol,
                        found.rdm1_rmse,
                        found.cumulant_rmse,
                    ),
                    *(found.contraction_residual, found.rdm2_trace_rmse),
                    f"{occupations.min():.7f} to {occupations.max():.7f}",
                    path.stat().st_size / 1e6,
                    (folder / f"{training}.h5").stat().st_size / 1e6 / len(data),
                    peak,
                )


def lowest_eigenvalues(result):
    """Of the spin-summed P, Q and G matrices in orthonormal orbitals. None is negative for a true state."""
    root = sqrtm(result.molecule().intor("int1e_ovlp"))
    d, one, size = root @ result.rdm1.dense() @ root, np.eye(len(root)), len(root) ** 2
    pairs = np.einsum("pqrs,pa,qb,rc,sd->abcd", result.cumulant.dense(), *[root] * 4, optimize=True)

    def with_cumulant(matrix):
        return pairs + np.einsum("pq,rs->pqrs", matrix, matrix) - np.einsum("ps,rq->pqrs", matrix, matrix) / 2

    particles, holes = with_cumulant(d), with_cumulant(2 * one - d)
    excitations = particles + np.einsum("qr,ps->pqrs", one, d)
    matrices = particles.transpose(0, 2, 1, 3), holes.transpose(0, 2, 1, 3), excitations.transpose(1, 0, 2, 3)
    return [float(eigvalsh(matrix.reshape(size, size), subset_by_index=(0, 0))[0]) for matrix in matrices]


def representability(folder):
    header("PE-5/STO-3G, a row left out of training", "Lowest of P", "Q", "G")
    with Dataset(folder / "pe5-sto3g-train.h5") as data:
        last = len(data) - 1
        model, chain = train([data], TrainingSpec(max_conformations=last)), data.chain(last)
        rdm1 = BlockSparse.from_dense(data.rdm1(last), Layout.band(data.parts[0].sizes, 2, None))
        row("CCSD", *lowest_eigenvalues(Result(chain, data.level, rdm1, data.cumulant(last))))
        row("Predicted", *lowest_eigenvalues(predict(model, chain)))


def length(folder):
    header("Chain, over HTTP", "Predicted, s", "Downloaded, s", "Size, MB", "2-RDM trace error")
    with TemporaryDirectory(dir=folder) as scratch, Service(Path(scratch)) as service:
        with (folder / "pe5-sto3g-train.h5").open("rb") as file:
            succeeded(service.upload("pe5", file).json())
        service.run("/v1/models", name="ccsd", datasets=["pe5"])
        for monomers in (12, 25, 50, 100):
            start = time.perf_counter()
            job = service.run("/v1/predictions", model="ccsd", monomers=monomers)
            predicted = time.perf_counter()
            with service.http.stream("GET", f"/v1/jobs/{job['id']}/rdm2?format=h5") as response:
                size = sum(map(len, response.raise_for_status().iter_raw()))
            electrons = job["result"]["n_electrons"]
            error = abs(job["result"]["rdm2_trace"] - electrons * (electrons - 1))
            row(f"PE-{monomers}", predicted - start, time.perf_counter() - predicted, size / 1e6, error)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, representability, length)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else parts:
        parts[name](arguments.folder)
