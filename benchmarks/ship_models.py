"""Train the shipped axial models on a folder's training files, and score them on its test files."""

import argparse
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from polyrdm.dataset import Dataset
from polyrdm.evaluation import evaluate
from polyrdm.models import FOLDER
from polyrdm.training import train

FILES = {
    "polyethylene": "pe*[0-9]",
    "polyamide": "pa*[0-9]",
    "polyproline2": "ppii*[0-9]",
    "polyethylene-ccsd": "pe*-631gs",
}


def ship(name, reference, energies):
    with ExitStack() as stack:

        def datasets(kind):
            paths = sorted(reference.glob(f"{FILES[name]}-{kind}.h5"))
            return {path.stem: stack.enter_context(Dataset(path)) for path in paths}

        model = train(list(datasets("train").values()))
        metrics = [
            evaluate(model, dataset, energies).model_copy(update={"dataset": label})
            for label, dataset in datasets("test").items()
        ]
    draft = FOLDER / f"{name}.draft"
    replace(model, info=model.info.model_copy(update={"metrics": metrics})).save(draft)
    path = draft.rename(draft.with_suffix(".h5"))
    print(f"{path.name}: {path.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path, help="the folder of *-train.h5 and *-test.h5")
    parser.add_argument("names", nargs="*", choices=FILES, help="by default, the three of B3LYP")
    parser.add_argument(
        "--energies", type=int, default=3, help="to score in each test file but polyproline's"
    )
    arguments = parser.parse_args()
    for name in arguments.names or list(FILES)[:3]:
        # One of polyproline's energies takes minutes.
        ship(name, arguments.reference, 0 if name == "polyproline2" else arguments.energies)
