"""A whole course in this process and its children, with no service."""

import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psutil
from joblib import Parallel, cpu_count, delayed, parallel_config

from polyrdm.dataset import write_dataset
from polyrdm.errors import CalculationError
from polyrdm.files import drafted
from polyrdm.flexible.model import fingerprint
from polyrdm.learning.course import Course
from polyrdm.level import Level
from polyrdm.memory import usable_memory
from polyrdm.progress_bar import progress_bar
from polyrdm.reference import run_reference
from polyrdm.reference.cost import reference_cost
from polyrdm.reference.gpu import gpu_version
from polyrdm.structure import Structure

_SHARING_A_GPU = 6


def references_of(model: Path) -> Path:
    """The dataset that is written beside a learned model."""
    return model.with_suffix(".references.h5")


def run_course(course: Course, output: Path, gpu: bool = False) -> dict[str, Any]:
    """References wait in a folder beside `output` until the end, so a second run goes on from there."""
    if gpu:
        gpu_version()
    (folder := output.with_suffix(".unfinished")).mkdir(exist_ok=True)
    step, rows, pace = course.first_step(), list[Path | str](), None
    with progress_bar("learning") as progress:
        while step.model is None:
            total, started = len(rows) + len(step.fragments), time.monotonic()
            outlook = course.outlook(step, total, pace, cpu_count())
            progress(len(rows), total, step.rmse, outlook.seconds_left(total - len(rows)))
            for row in _computed(step.fragments, course.level, folder, gpu):
                rows.append(row)
                progress(len(rows), total, step.rmse, outlook.seconds_left(total - len(rows)))
            pace = (time.monotonic() - started) / max(len(step.fragments), 1)
            step = course.next_step(rows, step.rmse, folder / "merged.h5")
    (folder / "merged.h5").replace(references_of(output))
    with drafted(output) as draft:
        step.model.save(draft)
    shutil.rmtree(folder)
    return {"model": str(output), "dataset": str(references_of(output))} | step.summary(len(rows))


def _computed(fragments: Sequence[Structure], level: Level, folder: Path, gpu: bool) -> Any:
    """A process for each core, as far as the memory allows: that wastes less than threads do."""
    largest = max((reference_cost(each, level).memory_bytes for each in fragments), default=1)
    memory = min(psutil.virtual_memory().available, usable_memory())
    count = min(cpu_count(), memory // largest, _SHARING_A_GPU if gpu else 10**6) or 1
    with parallel_config("loky", inner_max_num_threads=cpu_count() // count):
        yield from Parallel(count, return_as="generator", batch_size=1)(
            delayed(_row)(each, level, folder, gpu) for each in fragments
        )


def _row(fragment: Structure, level: Level, folder: Path, gpu: bool) -> Path | str:
    """Its file, or why it has none."""
    path = folder / f"{fingerprint(fragment, str(level)):016x}.h5"
    try:
        if not path.exists():
            write_dataset(path, [run_reference(fragment, level, log=path.with_suffix(".log"), gpu=gpu)])
    except CalculationError as error:
        return f"{fragment.name}: {error}"
    return path
