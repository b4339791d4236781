"""The properties of a trajectory's frames. Each frame is answered or refused on its own."""

from pathlib import Path
from typing import Any

import numpy as np
from pyscf import lib

from polyrdm.cost import Cost
from polyrdm.downloads.limits import check_outputs
from polyrdm.errors import CalculationError, InputError
from polyrdm.level.molecule import n_electrons, n_orbitals
from polyrdm.model import Model, ModelInfo
from polyrdm.prediction import predict, prediction_cost
from polyrdm.requests import TrajectorySpec
from polyrdm.result import Result, Sink, conventions, residue_names
from polyrdm.result.file import FileSink
from polyrdm.structure import Frames, Structure
from polyrdm.table import OF_ALL_FRAMES
from polyrdm.threads import AtOnce, frames_at_once, in_order, own_threads
from polyrdm.types import Progress, no_progress


def chosen_frames(spec: TrajectorySpec) -> tuple[list[int], Frames]:
    """Their numbers in the file, and their geometries."""
    if not spec.given:
        raise InputError("structure", "give a file of frames, or their atoms")
    every = spec.ensembles()[0].alone(spec.cluster)
    spans = [_numbers(text, len(every)) for text in (spec.select or ":").split(",")]
    if not 0 < (count := sum(map(len, spans))) <= len(every):
        raise InputError("select", f"it picks {count} of the {len(every)} frames; pick each at most once")
    numbers = [number for span in spans for number in span]
    for number in numbers:
        if not np.array_equal(every[number].numbers, every[numbers[0]].numbers):
            raise InputError("structure", f"frame {number} has other atoms than frame {numbers[0]}")
    return numbers, Frames.of(every[numbers[0]], np.array([every[number].positions for number in numbers]))


def check_trajectory(info: ModelInfo, spec: TrajectorySpec) -> Cost:
    """What it will cost, if the model serves the atoms of its first frame or of its last."""
    frames = chosen_frames(spec)[1]
    try:
        info.check_atoms(frames.structure, "structure")
    except InputError:
        frames = Frames.of(Structure(frames.structure.elements, frames.geometries[-1]), frames.geometries)
        info.check_atoms(frames.structure, "structure")
    check_outputs(spec.outputs, frames, info.level, spec.properties)
    if not spec.matrices and any(output.format == "npy" for output in spec.outputs):
        raise InputError("format", "npy holds matrices, which are not kept unless asked for", "matrices")
    if spec.matrices:
        return prediction_cost(info, frames, None, spec.properties)
    one = prediction_cost(info, frames.between(0, 1), None, spec.properties)
    return Cost(one.seconds, one.memory_bytes + 2 * one.disk_bytes, 10**4) * len(frames)


def run_trajectory(
    model: Model,
    spec: TrajectorySpec,
    path: Path | None = None,
    progress: Progress = no_progress,
    span: slice = slice(None),
) -> Sink:
    """Of a `span` of the chosen frames. A refused one has the reason in `refused`, and None elsewhere."""
    if span == slice(None):
        check_trajectory(model.info, spec)
    (numbers, frames), level, rows = chosen_frames(spec), model.level, list[dict[str, Any]]()
    numbers, frames, first = numbers[span], frames.between(*span.indices(len(frames))[:2]), frames.structure
    size = n_orbitals(first, level)

    def answer(positions: np.ndarray) -> Result | str:
        try:
            return predict(
                model,
                Structure(first.elements, positions, None, first.residues),
                None,
                spec.extrapolate,
                spec.properties,
            )
        except InputError as error:
            return error.reason
        except CalculationError as error:
            return str(error)

    threads = frames_at_once(len(frames), size, lib.num_threads())
    with (
        Sink(frames, level) if path is None else FileSink(frames, level, path, by_frame=True) as sink,
        own_threads(threads, lambda: lib.num_threads(1)) if threads > 1 else AtOnce() as pool,
    ):
        for row, found in enumerate(in_order(pool, answer, frames.geometries)):
            rows.append({"frame": numbers[row], "refused": found if isinstance(found, str) else ""})
            if not isinstance(found, str):
                rows[-1] |= {key: value for key, value in found.summary.items() if key not in OF_ALL_FRAMES}
                for name in ("rdm1", "cumulant") if spec.matrices else ():
                    if (tensor := getattr(found, name)) is not None:
                        sink.append(name, tensor, row)
            progress(row + 1, len(frames))
        sink.summary = {
            "n_orbitals": size,
            "n_electrons": n_electrons(first, level),
            "level": level.model_dump(),
            "warnings": model.info.warnings + spec.notes,
            "conventions": conventions(level),
            **residue_names(first),
            **{
                key: [row.get(key) for row in rows]
                for key in dict.fromkeys(key for row in rows for key in row)
            },
        }
    return sink


def _numbers(text: str, count: int) -> range:
    try:
        ends = [int(end) if end.strip() else None for end in text.split(":")]
        if len(ends) > 1:
            return range(count)[slice(*ends)]
        return range(first := range(count)[ends[0]], first + 1)  # type: ignore[index]
    except ValueError, TypeError, IndexError:
        reason = f"{text[:30]!r} picks none of the frames 0 to {count - 1}; give numbers, or START:STOP:STEP"
        raise InputError("select", reason) from None
