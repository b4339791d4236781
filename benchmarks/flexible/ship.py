"""Make the shipped flexible model.

    python -m benchmarks.flexible.ship WORK

The references are computed into WORK, once, which takes one core 40 minutes.
Training then takes two cores 13 minutes, and 10 GB of temporary files.
"""

import sys
from dataclasses import replace
from pathlib import Path

from benchmarks.flexible import molecules
from polyrdm.dataset import Dataset, merge_datasets, write_dataset
from polyrdm.evaluation import evaluate
from polyrdm.level import Level
from polyrdm.models import FOLDER
from polyrdm.progress_bar import progress_bar
from polyrdm.reference import run_reference
from polyrdm.structure import Structure
from polyrdm.training import train


def computed(work, name, rows):
    """The dataset of `rows`, which are names with their elements and positions."""
    if not (merged := work / f"{name}.h5").exists():
        paths = []
        for label, atoms in rows:
            paths.append(path := work / f"{label}.h5")
            if not path.exists():
                write_dataset(path, [run_reference(Structure(*atoms), Level())])
        merge_datasets(merged, paths)
    return Dataset(merged)


def main(work):
    work.mkdir(parents=True, exist_ok=True)
    with computed(work, "training", molecules.training()) as dataset, progress_bar("training") as progress:
        model = train([dataset], progress=progress)
    with computed(work, "validation", molecules.longer("validation", molecules.VALIDATION)) as dataset:
        metrics = evaluate(model, dataset).model_copy(update={"dataset": "longer chains"})
    replace(model, info=model.info.model_copy(update={"metrics": [metrics]})).save(FOLDER / "flexible.h5")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
