"""Score the default model, trained on few and many rows, and the shipped models against B3LYP/6-31G*.

    python -m benchmarks.accuracy REFERENCE WORK

Chains that the reference folder lacks are computed into WORK, once: that takes one core some 20 minutes.
"""

import argparse
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.report import header, row
from polyrdm.chain import Chain
from polyrdm.dataset import Dataset, write_dataset
from polyrdm.evaluation import evaluate
from polyrdm.models import shipped_model
from polyrdm.prediction import predict
from polyrdm.reference import run_reference
from polyrdm.requests import TrainingSpec
from polyrdm.training import train

SHIPPED = {
    "polyethylene": ["pe7-test", "pe8-test", "pe9-test", 20, 30],
    "polyamide": ["pa3-test", "pa4-test", 7],
    "polyproline2": ["ppii9-test", "ppii12-test"],
}
"""Test files, and monomer counts of which one random conformation is computed."""
WITH_ENERGIES = {"pe9-test", "pa4-test"}
SEED = 77


def computed(path, model, chain):
    """The model gives only the SCF's starting point, on which the converged answer does not depend."""
    if not path.exists():
        guess = predict(model, chain, extrapolate=True).rdm1.dense()
        write_dataset(path, [run_reference(chain, model.level, guess=guess)])
    return Dataset(path)


def idempotency(model, chain):
    result = predict(model, chain)
    density = result.rdm1.dense()
    return np.abs(density @ result.molecule().intor_symmetric("int1e_ovlp") @ density - 2 * density).max()


def report(label, model, name, dataset, energies=0):
    found = evaluate(model, dataset, energies)
    errors = found.rdm1_rmse, found.estimated_rmse, found.rdm1_max_error, found.trace_rmse
    defect = max(idempotency(model, dataset.chain(number)) for number in range(len(dataset)))
    row(label, name, len(dataset), *errors, defect, found.energy_rmse_kcal_mol)


def main(reference, work, energies):
    @cache
    def dataset(name):
        return Dataset(reference / f"{name}.h5")

    titles = "RMSE", "Estimated", "Largest error", "Trace RMSE", "Largest DSD - 2D", "Energy RMSE, kcal/mol"
    header("Model", "Test", "Rows", *titles)
    for rows, tests in ((30, ["pe9-test"]), (60, ["pe7-test", "pe8-test"]), (900, ["pe7-test"])):
        model = train([dataset("pe7-train")], TrainingSpec(max_conformations=rows))
        for name in tests:
            report(f"{rows} rows of PE-7", model, name, dataset(name), energies * (name == "pe8-test"))
    for family, tests in SHIPPED.items():
        model = shipped_model(family)
        for test in tests:
            if isinstance(test, str):
                report(family, model, test, dataset(test), energies * (test in WITH_ENERGIES))
            else:
                chain = Chain.build(model.family, test)
                data = computed(work / f"{family}-{test}.h5", model, chain.at(chain.sample(1, SEED)[0]))
                report(family, model, f"{test} monomers", data)

    header("Uniform strain of PE-8", "Shipped model: RMSE", "Estimated", "60 rows: RMSE", "Estimated")
    models = shipped_model("polyethylene"), train([dataset("pe7-train")], TrainingSpec(max_conformations=60))
    chain = Chain.build(models[0].family, 8)
    for strain in (-0.1, -0.05, 0.05, 0.1):
        data = computed(work / f"strain{strain:+}.h5", models[0], chain.at(chain.nominal * (1 + strain)))
        scores = [evaluate(model, data) for model in models]
        row(
            f"{strain:+.0%}",
            *(value for found in scores for value in (found.rdm1_rmse, found.estimated_rmse)),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("reference", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--energies", type=int, default=10, help="how many to evaluate in a test file")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    main(arguments.reference, arguments.work, arguments.energies)
