"""Rebuild the paper's Table 1 and figures, and score the local energy, from the data at hand.

    python -m benchmarks.paper REFERENCE CCSD WORK [--energies N] [--pictures docs/pictures]

CCSD is the folder that `ccsd_data` fills. Each step's answer is kept in WORK, so an interrupted run goes on
where it stopped. Delete WORK after changing a model or the code.
"""

import argparse
import json
from functools import cache
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.report import header, row
from polyrdm import analysis
from polyrdm.analysis.pictures import draw
from polyrdm.chain import Chain
from polyrdm.dataset import Dataset, write_dataset
from polyrdm.errors import InputError
from polyrdm.evaluation import KCAL_MOL_PER_HARTREE, evaluate
from polyrdm.family import builtin_families
from polyrdm.level import Level
from polyrdm.mechanics import relax
from polyrdm.models import load_model, shipped_model, shipped_models
from polyrdm.prediction import predict
from polyrdm.properties import local_energy
from polyrdm.properties.whole import axial_gradient
from polyrdm.reference import run_reference
from polyrdm.reference.mean_field import pyscf_solver
from polyrdm.requests import TrainingSpec
from polyrdm.training import train

PAPER = TrainingSpec(method="paper")
# Forty rows determine the paper's least squares only with a smaller descriptor than its own.
REDUCED_PAPER = TrainingSpec(method="paper", settings={"quadratic_spread": 1, "cubic_spread": 0})
TRAINED = {
    "paper-pe7": ("pe7-train", PAPER),
    "paper-pa3": ("pa3-train", PAPER),
    "paper-ppii9": ("ppii9-train", PAPER),
    "paper-ccsd": ("pe5-sto3g-train", REDUCED_PAPER),
    "default-ccsd": ("pe5-sto3g-train", TrainingSpec()),
}
TABLE = [
    # The test file, the two models, and what share of --energies it gets: they cost minutes on polyproline.
    *((f"pe{n}-test", "paper-pe7", "polyethylene", 1) for n in (7, 8, 9)),
    *((f"pa{n}-test", "paper-pa3", "polyamide", 0.5) for n in (3, 4)),
    *((f"ppii{n}-test", "paper-ppii9", "polyproline2", 0.01) for n in (9, 12)),
    *((name, "paper-ccsd", "default-ccsd", 1) for name in ("pe5-sto3g-test", "pe6-sto3g-test")),
]
SMALL_LEVEL = Level(method="hf", basis="sto-3g", auxbasis="def2-universal-jkfit")
SMALL_DATASETS = {"pe5-hf": (5, 200), "pe6-hf": (6, 10)}

FIGURES = {
    "matrix": analysis.Matrix(dataset="pe7-test"),
    "matrix-polyamide": analysis.Matrix(dataset="pa3-test"),
    "stretch": analysis.Stretch(dataset="pe7-test", join=0),
    "stretch-predicted": analysis.Stretch(model="polyethylene", monomers=7, join=6),
    "environments": analysis.Environments(dataset="pe7-test"),
    "falloff": analysis.Falloff(datasets=["pe14-train", "pa5-train", "ppii9-train", "pe6-sto3g-validation"]),
    "truncation": analysis.Truncation(
        datasets=["pe7-test", "pa3-test", "pe6-sto3g-validation"], ranges=[2, 3, 4, 6, 8]
    ),
    "errors-paper": analysis.Errors(model="paper-pe7", dataset="pe8-test", energies=5),
    "errors-ccsd": analysis.Errors(model="default-ccsd", dataset="pe6-sto3g-test", energies=5),
    "schemes": analysis.Schemes(dataset="pe5-hf", tests=["pe6-hf"], holdout=10, energies=10),
    "learning-curve": analysis.LearningCurve(dataset="pe7-train", tests=["pe9-test"], max_conformations=256),
}


class Study:
    def __init__(self, reference, ccsd, work):
        self.folders, self.work = (reference, ccsd, work), work
        self.dataset, self.model = cache(self._dataset), cache(self._model)

    def kept(self, name, compute):
        if not (path := self.work / f"{name}.json").exists():
            path.with_suffix(".draft").write_text(json.dumps(compute()))
            path.with_suffix(".draft").rename(path)
        return json.loads(path.read_text())

    def _dataset(self, name):
        path = next((path for folder in self.folders if (path := folder / f"{name}.h5").exists()), None)
        if path is None and name in SMALL_DATASETS:
            monomers, count = SMALL_DATASETS[name]
            chain, path = Chain.build(builtin_families()["polyethylene"], monomers), self.work / f"{name}.h5"
            write_dataset(
                path, (run_reference(chain.at(d), SMALL_LEVEL) for d in chain.sample(count, monomers))
            )
        if path is None:
            raise SystemExit(f"{name}.h5 is in neither {self.folders[0]} nor {self.folders[1]}")
        return Dataset(path)

    def _model(self, name):
        if name in shipped_models():
            return shipped_model(name)
        if not (path := self.work / f"{name}.h5").exists():
            dataset, spec = TRAINED[name]
            train([self.dataset(dataset)], spec).save(path.with_suffix(".draft"))
            path.with_suffix(".draft").rename(path)
        return load_model(path)

    def scores(self, model, test, energies):
        def compute():
            try:
                return evaluate(self.model(model), self.dataset(test), energies).model_dump()
            except InputError as error:
                return {"refused": error.message.partition(";")[0]}

        return self.kept(f"{model}-on-{test}-{energies}", compute)


def table(study, energies):
    titles = "1-RDM RMSE", "Trace RMSE", "Energy RMSE, kcal/mol"
    header(
        "Test",
        "Rows",
        "Energies",
        *(f"{title}: {model}" for title in titles for model in ("paper", "default")),
    )
    found = {
        test: [study.scores(model, test, int(energies * share)) for model in models]
        for test, *models, share in TABLE
    }
    for test, pair in found.items():
        cells = (
            scores.get(key, "refused")
            for key in ("rdm1_rmse", "trace_rmse", "energy_rmse_kcal_mol")
            for scores in pair
        )
        row(test, pair[1]["conformations"], pair[1]["energies"], *cells)
    header(
        "Test",
        *(
            f"{title}: {model}"
            for title in ("Cumulant RMSE", "2-RDM trace RMSE")
            for model in ("paper", "default")
        ),
    )
    for test, pair in found.items():
        if pair[1]["cumulant_rmse"] is not None:
            row(
                test,
                *(
                    scores.get(key, "refused")
                    for key in ("cumulant_rmse", "rdm2_trace_rmse")
                    for scores in pair
                ),
            )
    for reason in {scores["refused"] for pair in found.values() for scores in pair if "refused" in scores}:
        print(f"\nRefused: {reason}.")


def local_energies(study):
    header("Test", "Rows", "Absolute energy RMSE, kcal/mol", "About its mean")
    for test, _, name, _ in TABLE[:-2]:
        dataset = study.dataset(test)
        found = local_energy(dataset.chain(0), study.model(name).energy, dataset.parts[0].geometries)
        errors = None if None in found["local_energy"] else found["local_energy"] - dataset.energies
        absolute = "not given" if errors is None else np.sqrt(np.mean(errors**2)) * KCAL_MOL_PER_HARTREE
        spread = np.std(found["local_strain_energy"] - dataset.energies, ddof=1) * KCAL_MOL_PER_HARTREE
        row(test, len(dataset), absolute, spread)


def relaxed_chain(study):
    def compute():
        model = study.model("polyethylene")
        start = Chain.build(model.family, 7)
        result = predict(model, chain := relax(model, start)[0])
        field = pyscf_solver(result.molecule(), model.level).run(result.rdm1.dense())
        gradient = axial_gradient(chain, field.Gradients().set(grid_response=True).kernel())
        return {
            "distances": chain.distances.tolist(),
            "gradient": float(abs(gradient).max()),
            "at_start": float(abs(model.energy.surface(start)(start.distances)[1]).max()),
            "energy": (local_energy(chain, model.energy)["local_energy"] - field.e_tot)
            * KCAL_MOL_PER_HARTREE,
        }

    found = study.kept("relaxed", compute)
    header(
        "Relaxed PE-7, Å",
        "PySCF's largest gradient, Eh/Å",
        "The model's before relaxing",
        "Energy error, kcal/mol",
    )
    row(
        f"{min(found['distances']):.4f} to {max(found['distances']):.4f}",
        found["gradient"],
        found["at_start"],
        found["energy"],
    )


def figures(study, folder):
    reports = {}
    for name, request in FIGURES.items():

        def compute(request=request):
            models = {name: study.model(name) for name in request.model_names}
            return request.run(models, {name: study.dataset(name) for name in request.dataset_names})

        reports[name] = study.kept(f"figure-{name}", compute)
        # A palette makes the files a third of the size.
        picture = Image.open(BytesIO(draw(reports[name], "png"))).convert("RGB")
        picture.quantize(64, Image.Quantize.FASTOCTREE).save(folder / f"{name}.png", optimize=True)
    header("Model and test", "Tensor", "Elements that vary", "Normalised RMSE: median", "90%", "99%")
    for report in (report for report in reports.values() if report["analysis"] == "errors"):
        for tensor, summary in report["tensors"].items():
            quantiles = (summary["normalised_rmse"][key] for key in ("median", "p90", "p99"))
            row(report["source"], tensor, summary["varying_elements"], *quantiles)
    header("Source", "Tensor", "Decay length: blocks", "Bonds", "Å")
    for curve in reports["falloff"]["curves"]:
        row(
            curve["source"],
            curve["tensor"],
            curve["decay_steps"],
            curve["decay_bonds"],
            curve["decay_length"],
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("reference", "ccsd", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--energies", type=int, default=4, help="how many to evaluate on polyethylene")
    parser.add_argument("--pictures", type=Path, help="where to put them; by default in WORK")
    parser.add_argument("--only", choices=("table", "local", "relaxed", "figures"))
    arguments = parser.parse_args()
    pictures = arguments.pictures or arguments.work
    for folder in (arguments.work, pictures):
        folder.mkdir(parents=True, exist_ok=True)
    study = Study(arguments.reference, arguments.ccsd, arguments.work)
    parts = {
        "table": lambda: table(study, arguments.energies),
        "local": lambda: local_energies(study),
        "relaxed": lambda: relaxed_chain(study),
        "figures": lambda: figures(study, pictures),
    }
    for name in [arguments.only] if arguments.only else parts:
        parts[name]()
