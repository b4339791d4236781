"""The main job over HTTP, with the paper's model, on each stack.

    python -m benchmarks.end_to_end REFERENCE [--energies N]

It needs PostgreSQL's and Redis's programs.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.report import header, row
from tests.service.harness import on_each_stack, succeeded

PAIRS = (("pe7-train", "pe8-test"), ("pa3-train", "pa4-test"))


def papers_model(service, reference, train, test, energies):
    for name in (train, test):
        succeeded(service.upload(name, (reference / f"{name}.h5").read_bytes()).json())
    service.run("/v1/models", name=train, datasets=[train], method="paper")
    scores = service.run("/v1/evaluations", model=train, dataset=test, energies=energies)["result"]
    return "RMSE {rdm1_rmse:.2e}, trace {trace_rmse:.1e}, energy {energy_rmse_kcal_mol:.2f} kcal/mol".format(
        **scores
    )


def long_chain(service):
    job = service.run("/v1/predictions", model="pe7-train", monomers=50)
    dense = service.matrix(job)
    banded = sparse.load_npz(service.download(f"/v1/jobs/{job['id']}/rdm1", format="npz"))
    assert np.array_equal(banded.toarray(), dense)
    result = job["result"]
    return f"`npy` and `npz` agree, {dense.shape}; Tr(DS) = {result['trace']:.3f} of {result['n_electrons']}"


def reference_energy(service):
    result = service.run("/v1/references", family="polyethylene", monomers=7)["result"]
    return f"{result['energy']:.7f} Eh in {result['cycles']} cycles from {result['started_from']}"


def from_nothing(service):
    chain = {"family": "polyethylene", "level": {"method": "hf", "basis": "sto-3g"}}
    service.run("/v1/datasets", name="own", monomers=4, count=10, seed=1, **chain)
    service.run("/v1/models", name="own", datasets=["own"])
    predicted = service.matrix(service.run("/v1/predictions", model="own", monomers=6))
    computed = service.matrix(service.run("/v1/references", monomers=6, **chain))
    return f"RMSE {np.sqrt(np.mean((predicted - computed) ** 2)):.1e}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--energies", type=int, default=3)
    arguments = parser.parse_args()
    header("Stack", "Work", "Result")
    for stack, service in on_each_stack():
        for train, test in PAIRS:
            scores = papers_model(service, arguments.reference, train, test, arguments.energies)
            row(stack, f"The paper's model of `{train}` on `{test}`", scores)
        row(stack, "PE-50 from that model", long_chain(service))
        row(stack, "Nominal PE-7 at the default level", reference_energy(service))
        row(stack, "10 rows of PE-4 at HF/STO-3G, the default model, and PE-6", from_nothing(service))
