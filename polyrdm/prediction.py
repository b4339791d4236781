"""The one way to predict: a model's stream, into a sink in memory or in a file."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from math import hypot
from pathlib import Path
from typing import Any

from polyrdm.chain import Chain, as_chain
from polyrdm.cost import Cost
from polyrdm.downloads.limits import check_outputs
from polyrdm.errors import InputError
from polyrdm.level.molecule import block_sizes, n_electrons
from polyrdm.model import Model, ModelInfo
from polyrdm.properties import check_properties, compute_properties, distinct, local_energy
from polyrdm.properties.energy import energy, outermost_energy
from polyrdm.properties.spectrum import edge_error
from polyrdm.requests import BatchSpec, PredictionSpec, Property
from polyrdm.result import Result, Sink, TensorName, conventions, residue_names
from polyrdm.result.file import FileSink, ResultFile
from polyrdm.sparse import Layout
from polyrdm.structure import Frames, Structure
from polyrdm.table import OF_ALL_FRAMES
from polyrdm.types import Floats, Progress, no_progress

MAX_RESULT_BYTES = 64 * 2**30
_BYTES_AT_ONCE = 2**27


def predict(
    model: Model,
    structure: Structure,
    purify: bool | None = None,
    extrapolate: bool = False,
    properties: Iterable[Property] = (),
) -> Result:
    """One geometry, in memory."""
    model.info.check_atoms(structure, "sequence" if isinstance(structure, Chain) else "structure")
    if not extrapolate:
        model.info.check_geometry(Frames.of(structure))
    return predict_frames(model, Frames.of(structure), purify, extrapolate, list(properties)).result()


def raw_rdm1s(
    model: Model, chain: Chain, conformations: Floats, extrapolate: bool = False
) -> tuple[Layout, Floats]:
    """The unpurified 1-RDMs of `conformations`, [rows, blocks - 1] in ångström, with no overlaps computed.

    Returns their layout and their values [rows, values]: `BlockSparse(layout, values[row])` is one of them.
    """
    model.info.check_atoms(chain, "sequence")
    frames = Frames.of(chain, chain.checked(conformations))
    if not extrapolate:
        model.info.check_geometry(frames)
    return model.raw_rdm1s(frames)


def requested_frames(info: ModelInfo, spec: BatchSpec) -> Frames:
    if spec.conformations is not None and spec.distances is not None:
        raise InputError("conformations", "give either distances or conformations, not both")
    frames = info.frames(spec)
    if spec.conformations:
        spec.refuse_beside("conformations", "structure")
        frames = Frames.of(chain := as_chain(frames.structure), chain.checked(spec.conformations))
    if not spec.extrapolate:
        info.check_geometry(frames)
    return frames


def check_prediction(info: ModelInfo, spec: PredictionSpec) -> Cost:
    """What a request will cost, if the model serves it. Cheap."""
    frames = requested_frames(info, spec)
    check_outputs(spec.outputs, frames, info.level, spec.properties)
    return prediction_cost(info, frames, spec.purify, spec.properties)


def prediction_cost(info: ModelInfo, frames: Frames, purify: bool | None, properties: list[Property]) -> Cost:
    one = info.cost(frames, info.purifies(purify))
    if (size := one.disk_bytes * len(frames)) > MAX_RESULT_BYTES:
        raise InputError(
            "structure"
            if not isinstance(frames.structure, Chain)
            else "conformations"
            if frames.is_batch
            else "sequence",
            f"the result would take {size / 2**30:.0f} GB, above the limit of {MAX_RESULT_BYTES // 2**30}; "
            "ask for a shorter chain or fewer conformations",
        )
    if "local_energy" in properties:
        info.straight(frames.structure)
    # Properties read a frame whole.
    one += Cost(memory_bytes=one.memory_bytes + 2 * one.disk_bytes * bool(properties))
    others = [name for name in properties if name not in info.streamed]
    one += Cost(one.seconds, one.memory_bytes + one.disk_bytes) if others != properties else Cost()
    return (one + check_properties(others, frames.structure, info.level)) * len(frames)


def run_prediction(
    model: Model, spec: PredictionSpec, path: Path | None = None, progress: Progress = no_progress
) -> Sink:
    """A request, into the file at `path` or else into memory."""
    frames, known = requested_frames(model.info, spec), {"warnings": model.info.warnings + spec.notes}
    check_outputs(spec.outputs, frames, model.level, spec.properties)
    return predict_frames(
        model, frames, spec.purify, spec.extrapolate, spec.properties, path, progress, known
    )


def run_part(
    model: Model, spec: PredictionSpec, start: int, stop: int, path: Path, progress: Progress
) -> None:
    """Some frames of a request that has been checked, for `join_parts`."""
    frames, known = (
        spec.frames(model.family).between(start, stop),
        {"warnings": model.info.warnings + spec.notes},
    )
    predict_frames(model, frames, spec.purify, spec.extrapolate, spec.properties, path, progress, known)


def join_parts(frames: Frames, parts: Sequence[Path], path: Path) -> dict[str, Any]:
    """The file and the summary that one run of all the frames would have made."""
    with ResultFile(parts[0]) as first:
        level, by_frame, summary, done = first.level, first.by_frame, first.summary, 0
    by_key: dict[str, list[Any]] = {}
    names: list[TensorName] = ["rdm1", "cumulant"] if level.correlated else ["rdm1"]
    with FileSink(frames, level, path, by_frame) as sink:
        for part in parts:
            with ResultFile(part) as file:
                for row, name in product(range(len(file.frames)), names):
                    for piece in file.pieces(name, row) if file.holds(name, row) else ():
                        sink.append(name, piece, done + row)
                for key in [key for key in file.summary | by_key if key not in OF_ALL_FRAMES]:
                    by_key.setdefault(key, [None] * done).extend(
                        file.summary.get(key, [None] * len(file.frames))
                    )
                done += len(file.frames)
        sink.summary = summary | by_key
    return dict(sink.summary)


def predict_frames(
    model: Model,
    frames: Frames,
    purify: bool | None,
    extrapolate: bool,
    properties: list[Property],
    path: Path | None = None,
    progress: Progress = no_progress,
    known: dict[str, Any] | None = None,
) -> Sink:
    """Frames that have been checked. `known` adds to the summary. A file may be of any size."""
    info, level, structure = model.info, model.level, frames.structure
    purified, sizes, summaries = info.purifies(purify), block_sizes(structure, level), []
    step = max(
        _BYTES_AT_ONCE * len(frames) // prediction_cost(info, frames, purify, properties).disk_bytes, 1
    )
    others = [name for name in distinct(properties) if name not in info.streamed]
    weights = _weights(info, frames, purified, others, len(sizes))
    blocks, total = len(frames) * len(sizes), len(frames) * (len(sizes) + sum(weights))
    with Sink(frames, level) if path is None else FileSink(frames, level, path, info.family is None) as sink:
        for start in range(0, len(frames), step):
            stream = model.stream(frames.between(start, start + step), purified, extrapolate, properties)
            for name, row, piece in stream:
                sink.append(name, piece, start + row)
                done = (start + row) * len(sizes) + int(piece.layout.places[-1, 0]) + 1
                progress(done, total)
            summaries += stream.summaries
        for row, summary in enumerate(summaries):
            for weight, found in zip(
                weights, _properties(model, sink, row, summary | {"purified": purified}, others), strict=True
            ):
                summary |= found
                progress(blocks := blocks + weight, total)
            if "spectrum" in summary:
                summary["spectrum"]["edge_rmse"] = edge_error(summary["estimated_rmse"], int(sizes.sum()))
        sink.summary = {
            "n_orbitals": int(sizes.sum()),
            "n_electrons": n_electrons(structure, level),
            "level": level.model_dump(),
            "purified": purified,
            "warnings": info.warnings,
            "conventions": conventions(level),
            **residue_names(structure),
            **frames.gathered(summaries),
            **(known or {}),
        }
    return sink


def _weights(
    info: ModelInfo, frames: Frames, purified: bool, names: list[Property], blocks: int
) -> list[int]:
    """What each property counts towards the progress, where a frame's matrices count its `blocks`."""
    seconds = [check_properties([name], frames.structure, info.level).seconds for name in names]
    matrices = info.cost(frames, purified).seconds
    return [int(blocks * each / matrices) + 1 for each in seconds]


def _properties(
    model: Model, sink: Sink, row: int, summary: dict[str, Any], names: list[Property]
) -> Iterator[dict[str, Any]]:
    if not names:
        return
    result = sink.result(row)
    for name in names:
        if name == "local_energy":
            yield local_energy(model.info.straight(result.structure), model.energy)
            continue
        found = compute_properties(result, [name])
        if "energy" in found and model.level.correlated:
            found["energy_rmse"] = _correlated_error(model, replace(result, summary=summary), found["energy"])
        yield found


def _correlated_error(model: Model, result: Result, found: float) -> float:
    """No equation measures it, so it is the distance from a second opinion, with that opinion's own error."""
    chain, local = model.info.straight(result.structure), dict[str, Any]()
    with suppress(InputError):
        local = local_energy(chain, model.energy)
    if local.get("local_energy") is not None:
        return hypot(found - local["local_energy"], local["local_energy_rmse"])
    is_pure = result.summary["purified"] and chain is result.structure
    pure = result if is_pure else predict(model, chain, purify=True, extrapolate=True)
    second = found if is_pure else energy(pure)["energy"]
    doubts = pure.summary.get("energy_correction_rmse", 0), local.get("local_energy_rmse", 0)
    return hypot(found - second, outermost_energy(pure), *doubts)
