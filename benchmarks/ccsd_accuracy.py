"""Score CCSD models on the data that `ccsd_data` computes. Trained models are kept in the same folder.

python -m benchmarks.ccsd_accuracy FOLDER
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.linalg import eigvalsh, sqrtm

from benchmarks.ccsd_data import DATASETS, ENERGIES
from benchmarks.report import header, row
from polyrdm.dataset import Dataset
from polyrdm.evaluation import KCAL_MOL_PER_HARTREE
from polyrdm.models import load_model
from polyrdm.prediction import predict
from polyrdm.requests import TrainingSpec
from polyrdm.result import Result
from polyrdm.training import train
from tests.service.harness import Service

SHIPPED = "polyethylene-ccsd"
TRAINED = {
    "one-length": (["pe5-sto3g-train"], TrainingSpec()),
    "two-lengths": (["pe4-sto3g-train", "pe5-sto3g-train"], TrainingSpec(max_conformations=30)),
}
CASES = [
    *((model, test) for model in TRAINED for test in ("pe6-sto3g-test", "pe9-sto3g-test")),
    *((SHIPPED, test) for test in ("pe4-631gs-test", "pe6-631gs-test")),
]


def model_of(folder, name):
    if name == SHIPPED:
        return load_model(name)
    if not (path := folder / f"model-{name}.h5").exists():
        names, spec = TRAINED[name]
        train([Dataset(folder / f"{name}.h5") for name in names], spec).save(path)
    return load_model(path)


def errors(folder, model, test):
    """For each row, in hartree: the energy's error, its estimate and its correction. Then any RMSEs."""
    dataset = Dataset(folder / f"{test}.h5") if test in DATASETS else None
    energies = dataset.energies if dataset else np.loadtxt(folder / f"{test}.txt", ndmin=1)
    for number, chain in enumerate((DATASETS | ENERGIES)[test].chains):
        result = predict(model, chain, properties=["energy"])
        summary, size, tensors = result.summary, result.summary["n_orbitals"], []
        if dataset:
            squares = (
                result.cumulant.squared_distance(dataset.cumulant(number)) + dataset.dropped_squares[number]
            )
            rdm1_rmse = np.linalg.norm(result.rdm1.dense() - dataset.rdm1(number)) / size
            tensors = [rdm1_rmse, np.sqrt(squares) / size**2, summary["estimated_cumulant_rmse"]]
        yield (
            summary["energy"] - energies[number],
            summary["energy_rmse"],
            summary["energy_correction"],
            *tensors,
        )


def accuracy(folder, only=None):
    energies = "Energy RMSE, kcal/mol", "Without the correction", "Largest error over `energy_rmse`"
    header("Model", "Test", "Rows", *energies, "1-RDM RMSE", "Cumulant RMSE", "Its estimate")
    for name, test in [case for case in CASES if only in (None, case[0])]:
        error, estimate, correction, *tensors = np.transpose([*errors(folder, model_of(folder, name), test)])
        found = (KCAL_MOL_PER_HARTREE * rms(values) for values in (error, error - correction))
        row(name, test, len(error), *found, float(max(abs(error) / estimate)), *map(rms, tensors))


def rms(values):
    return float(np.sqrt(np.mean(values**2)))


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
    header("PE-5/STO-3G, a test row", "Lowest of P", "Q", "G")
    with Dataset(folder / "pe5-sto3g-test.h5") as data:
        chain = data.chain(0)
        row(
            "CCSD",
            *lowest_eigenvalues(Result.of_dense(chain, data.level, data.rdm1(0), data.cumulant(0), {})),
        )
        row("Predicted", *lowest_eigenvalues(predict(model_of(folder, "one-length"), chain)))


def length(folder):
    header("Chain, over HTTP", "Predicted, s", "Downloaded, s", "Size, MB", "2-RDM trace error")
    with TemporaryDirectory(dir=folder) as scratch, Service(Path(scratch)) as service:
        for monomers in (12, 12, 25, 50):
            start = time.perf_counter()
            job = service.run("/v1/predictions", model=SHIPPED, monomers=monomers)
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
