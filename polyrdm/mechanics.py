"""Energies, relaxation and stretch scans from a model's local energy: milliseconds, at any length."""

from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from scipy.linalg import solveh_banded

from polyrdm.chain import Chain, ChainSpec
from polyrdm.cost import Cost
from polyrdm.errors import CalculationError, InputError
from polyrdm.learning.domain import Domain
from polyrdm.learning.info import ModelInfo
from polyrdm.learning.local_energy import Surface
from polyrdm.learning.model import Model
from polyrdm.prediction import (
    MAX_CONFORMATIONS,
    PredictionSpec,
    check_prediction,
    checked_request,
    write_prediction,
)
from polyrdm.properties import Property, local_energy
from polyrdm.types import Distances, Floats, Progress, no_progress

NANONEWTONS = 43.597447
"""In one hartree per ångström."""

_MAX_STEPS = 40
_LONGEST_STEP = 0.05
_SETTLED = 1e-9

Number = Annotated[float, Field(allow_inf_nan=False, strict=True)]


class EnergySpec(ChainSpec):
    conformations: Annotated[list[Distances], Field(fail_fast=True)] | None = Field(
        None, min_length=1, max_length=MAX_CONFORMATIONS
    )
    extrapolate: bool = False


class RelaxationSpec(ChainSpec):
    """Free unless `length` or `tension_nn` is given. `distances`, if given, are where the search starts."""

    length: Number | None = Field(None, gt=0, description="From the first block's plane to the last's")
    tension_nn: Number | None = Field(None, ge=-1000, le=1000, description="Nanonewtons; negative compresses")
    properties: list[Property] = Field([], max_length=20)
    purify: bool | None = None


class ScanSpec(ChainSpec):
    strains: list[Number] = Field(
        [step / 100 for step in range(-4, 5)],
        min_length=1,
        max_length=1000,
        description="Of the whole chain, as fractions of its nominal length",
    )


def check_energies(info: ModelInfo, spec: EnergySpec) -> Cost:
    chain, conformations = checked_request(info, PredictionSpec(**_shared(spec, EnergySpec)))
    return _cost(chain, 10 if conformations is None else 10 * len(conformations))


def energies(model: Model, spec: EnergySpec) -> dict[str, Any]:
    """The property `local_energy` with no matrix predicted. In a batch, each value is a list."""
    chain, conformations = checked_request(model.info, PredictionSpec(**_shared(spec, EnergySpec)))
    return local_energy(chain, model.energy, conformations) | {"warnings": model.info.warnings}


def check_relaxation(info: ModelInfo, spec: RelaxationSpec) -> Cost:
    if spec.length is not None and spec.tension_nn is not None:
        raise InputError("length", "give either length or tension_nn, or neither for a free chain")
    chain = _checked_chain(info, spec)
    if spec.length is not None:
        _check_length(info.domain, chain, spec.length, "length")
    return _cost(chain, 100) + check_prediction(info, _prediction(spec, None))


def write_relaxation(
    model: Model, spec: RelaxationSpec, path: Path, progress: Progress = no_progress
) -> dict[str, Any]:
    """Relax, predict there into a result file, and return the prediction's summary with the geometry."""
    check_relaxation(model.info, spec)
    chain, tension = relax(model, spec.build(model.family), spec.length, spec.tension_nn or 0.0)
    length, distances = float(chain.distances.sum()), chain.distances.tolist()
    found = {"distances": distances, "length": length, "strain": length / chain.nominal.sum() - 1}
    summary = write_prediction(model, _prediction(spec, distances), path, progress)
    return found | {"tension_nn": tension} | local_energy(chain, model.energy) | summary


def relax(
    model: Model, chain: Chain, length: float | None = None, tension_nn: float = 0
) -> tuple[Chain, float]:
    """The chain at its least energy for a `length` in ångström, or else for a tension, and that tension."""
    field = "length" if length else "tension_nn" if tension_nn else "model"
    return _relaxed(model.energy.surface(chain), model.info.domain, chain, length, tension_nn, field)


def check_scan(info: ModelInfo, spec: ScanSpec) -> Cost:
    chain = _checked_chain(info, spec)
    nominal = chain.nominal.sum()
    for number in {int(np.argmin(spec.strains)), int(np.argmax(spec.strains))}:
        _check_length(info.domain, chain, nominal * (1 + spec.strains[number]), f"strains[{number}]")
    return _cost(chain, 60 * len(spec.strains))


def scan(model: Model, spec: ScanSpec, progress: Progress = no_progress) -> dict[str, Any]:
    """Energy and force against strain, with the distances relaxed at each length."""
    check_scan(model.info, spec)
    chain = spec.build(model.family)
    surface, lengths = model.energy.surface(chain), chain.nominal.sum() * (1 + np.array(spec.strains))
    error, forces, points, errors = model.energy.error(chain), [], [], []
    for number, length in enumerate(lengths):
        chain, force = _relaxed(surface, model.info.domain, chain, length, 0, f"strains[{number}]")
        forces.append(force)
        points.append(surface(chain.distances)[0])
        errors.append(error(chain.distances))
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
    surface: Surface, domain: Domain, chain: Chain, length: float | None, tension_nn: float, field: str
) -> tuple[Chain, float]:
    """Newton's method, which never evaluates a distance outside its range."""
    ranges = {(left, right): (1 + low, 1 + high) for left, right, low, high in domain.strains}
    shortest, longest = np.array([ranges[join] for join in pairwise(chain.sequence)]).T * surface.nominal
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
            return _within(domain, chain.at(distances), field), float(tension * NANONEWTONS)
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


def _within(domain: Domain, chain: Chain, field: str) -> Chain:
    try:
        domain.check_geometry(chain)
    except InputError as error:
        cause = error.message.partition(";")[0]
        raise InputError(
            field, f"relaxed, the chain leaves the model's range at {error.field}: {cause}"
        ) from None
    return chain


def _check_length(domain: Domain, chain: Chain, length: float, field: str) -> None:
    nominal, (low, high) = chain.nominal.sum(), domain.mean_strain
    if not low <= (strain := length / nominal - 1) <= high:
        raise InputError(
            field,
            f"a strain of {strain:+.3g} is outside the model's range; give a strain from {low:+.3f} to "
            f"{high:+.3f}, which is a length of {nominal * (1 + low):.3f} to {nominal * (1 + high):.3f} Å",
        )


def _checked_chain(info: ModelInfo, spec: ChainSpec) -> Chain:
    """The start of a search may lie outside the model's range, because it is moved inside."""
    return checked_request(info, PredictionSpec(**_shared(spec, ChainSpec), extrapolate=True))[0]


def _prediction(spec: RelaxationSpec, distances: list[float] | None) -> PredictionSpec:
    """Until the distances are known, only the sequence can be checked."""
    geometry = {"distances": distances, "extrapolate": distances is None}
    return PredictionSpec.model_validate(_shared(spec, PredictionSpec) | geometry)


def _shared(spec: ChainSpec, kind: type[ChainSpec]) -> dict[str, Any]:
    return {name: value for name, value in spec if name in kind.model_fields}


def _cost(chain: Chain, evaluations: int) -> Cost:
    return Cost(evaluations * (1e-4 + 2e-7 * len(chain)), 2000 * len(chain))
