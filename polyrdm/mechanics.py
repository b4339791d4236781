"""Energies, relaxation and stretch scans from a model's local energy: milliseconds, at any length."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.linalg import solveh_banded

from polyrdm.chain import Chain
from polyrdm.cost import Cost
from polyrdm.downloads.limits import check_outputs
from polyrdm.errors import CalculationError, InputError
from polyrdm.model import Model, ModelInfo
from polyrdm.prediction import predict_frames, prediction_cost, requested_frames
from polyrdm.properties.surface import Surface, local_energy
from polyrdm.requests import BatchSpec, RelaxationSpec, Straining
from polyrdm.result import Sink
from polyrdm.structure import Frames
from polyrdm.subject import Subject
from polyrdm.types import Floats, Progress, no_progress

NANONEWTONS = 43.597447
"""In one hartree per ångström."""

_MAX_STEPS = 40
_LONGEST_STEP = 0.05
_SETTLED = 1e-9


class ScanSpec(Straining):
    """`distances`, if given, are where the first search starts."""


def check_energies(info: ModelInfo, spec: BatchSpec) -> Cost:
    frames = requested_frames(info, spec)
    return _cost(info.straight(frames.structure), 10 * len(frames))


def energies(model: Model, spec: BatchSpec) -> dict[str, Any]:
    """The property `local_energy` with no matrix predicted. In a batch, each value is a list."""
    frames, straight = requested_frames(model.info, spec), model.info.straight
    rows = (
        np.array([straight(frames[row]).distances for row in range(len(frames))])
        if spec.given
        else frames.geometries
    )
    found = local_energy(straight(frames.structure), model.energy, rows if frames.is_batch else None)
    return found | {"warnings": model.info.warnings}


def check_relaxation(info: ModelInfo, spec: RelaxationSpec) -> Cost:
    """The start of a search may lie outside the model's range, because it is moved inside."""
    if spec.length is not None and spec.tension_nn is not None:
        raise InputError("length", "give either length or tension_nn, or neither for a free chain")
    chain = _chain(info, spec)
    if spec.length is not None:
        _check_length(info, chain, spec.length, "length")
    check_outputs(spec.outputs, Frames.of(chain), info.level, spec.properties)
    return _cost(chain, 100) + prediction_cost(info, Frames.of(chain), spec.purify, spec.properties)


def run_relaxation(
    model: Model, spec: RelaxationSpec, path: Path | None = None, progress: Progress = no_progress
) -> Sink:
    """Relax, and predict there, into the file at `path` or else into memory."""
    check_relaxation(model.info, spec)
    chain, tension = relax(model, _chain(model.info, spec), spec.length, spec.tension_nn or 0.0)
    length, distances = float(chain.distances.sum()), chain.distances.tolist()
    found = {"distances": distances, "length": length, "strain": float(length / chain.nominal.sum() - 1)}
    known = found | {"tension_nn": tension} | local_energy(chain, model.energy)
    return predict_frames(model, Frames.of(chain), spec.purify, False, spec.properties, path, progress, known)


def relax(
    model: Model, chain: Chain, length: float | None = None, tension_nn: float = 0
) -> tuple[Chain, float]:
    """The chain at its least energy for a `length` in ångström, or else for a tension, and that tension."""
    field = "length" if length else "tension_nn" if tension_nn else "model"
    return _relaxed(model.energy.surface(chain), model.info, chain, length, tension_nn, field)


def check_scan(info: ModelInfo, spec: ScanSpec) -> Cost:
    nominal = (chain := _chain(info, spec)).nominal.sum()
    for number in {int(np.argmin(spec.strains)), int(np.argmax(spec.strains))}:
        _check_length(info, chain, nominal * (1 + spec.strains[number]), f"strains[{number}]")
    return _cost(chain, 60 * len(spec.strains))


def scan(model: Model, spec: ScanSpec, progress: Progress = no_progress) -> dict[str, Any]:
    """Energy and force against strain, with the distances relaxed at each length."""
    check_scan(model.info, spec)
    chain = _chain(model.info, spec)
    surface, lengths = model.energy.surface(chain), chain.nominal.sum() * (1 + np.array(spec.strains))
    forces, points, errors = [], [], []
    for number, length in enumerate(lengths):
        chain, force = _relaxed(surface, model.info, chain, length, 0, f"strains[{number}]")
        forces.append(force)
        points.append(surface(chain.distances)[0])
        errors.append(surface.error(chain.distances))
        progress(number + 1, len(lengths))
    nominal = surface.nominal_energy
    return {
        "strain": spec.strains,
        "length": lengths.tolist(),
        "force_nn": forces,
        "local_strain_energy": points,
        "local_energy": None if nominal is None else [nominal + energy for energy in points],
        "local_energy_rmse": errors,
        "warnings": model.info.warnings,
    }


def _relaxed(
    surface: Surface, info: ModelInfo, chain: Chain, length: float | None, tension_nn: float, field: str
) -> tuple[Chain, float]:
    """Newton's method, which never evaluates a distance outside its range."""
    shortest, longest = (1 + info.strain_limits(chain)[0]) * chain.nominal
    distances, tension = chain.distances.clip(shortest, longest), tension_nn / NANONEWTONS
    for _ in range(_MAX_STEPS):
        gradient = surface(distances)[1]
        try:
            hessian = _hessian(lambda at: surface(at)[1], distances, gradient, surface.reach)
            downhill, compliance = solveh_banded(
                hessian, np.c_[-gradient, np.ones_like(gradient)], lower=True
            ).T
        except np.linalg.LinAlgError:
            break
        if length is not None:
            tension = (length - distances.sum() - downhill.sum()) / compliance.sum()
        step = downhill + tension * compliance
        if (size := abs(step).max()) < _SETTLED:
            return _within(info, chain.at(distances), field), float(tension * NANONEWTONS)
        distances = (distances + step * min(1, _LONGEST_STEP / size)).clip(shortest, longest)
    if field == "model":
        raise CalculationError(
            "the model's energy has no minimum within its range; train it on more rows or a larger sigma"
        )
    raise InputError(
        field, "the chain finds no stable state within the model's range; ask for less, or train on more rows"
    )


def _hessian(
    gradient_at: Callable[[Floats], Floats], distances: Floats, gradient: Floats, reach: int
) -> Floats:
    """LAPACK's lower band, by differences. Joins too far apart to share a neighbour are moved together."""
    count, step = len(distances), 1e-6
    band = np.zeros((min(reach + 1, count), count))
    for first in range(min(2 * reach + 1, count)):
        moved, shifted = np.arange(first, count, 2 * reach + 1), distances.copy()
        shifted[moved] += step
        change = np.append(gradient_at(shifted) - gradient, np.zeros(reach)) / step
        band[:, moved] = change[moved + np.arange(len(band))[:, None]]
    return band


def _within(info: ModelInfo, chain: Chain, field: str) -> Chain:
    try:
        info.check_geometry(Frames.of(chain))
    except InputError as error:
        raise InputError(
            field, f"relaxed, the chain leaves the model's range at {error.field}: {error.reason}"
        ) from None
    return chain


def _check_length(info: ModelInfo, chain: Chain, length: float, field: str) -> None:
    nominal, (low, high) = chain.nominal.sum(), info.strain_limits(chain)[1]
    if not low <= (strain := length / nominal - 1) <= high:
        raise InputError(
            field,
            f"a strain of {strain:+.3g} is outside the model's range; give a strain from {low:+.3f} to "
            f"{high:+.3f}, which is a length of {nominal * (1 + low):.3f} to {nominal * (1 + high):.3f} Å",
        )


def _chain(info: ModelInfo, spec: Subject) -> Chain:
    return info.straight(info.frames(spec).only())


def _cost(chain: Chain, evaluations: int) -> Cost:
    return Cost(evaluations * (1e-4 + 2e-7 * len(chain)), 2000 * len(chain))
