"""Predicting a chain's density matrices with a trained model."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from math import hypot
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from polyrdm.chain import Chain, ChainSpec
from polyrdm.cost import Cost
from polyrdm.errors import InputError
from polyrdm.learning.assembly import Geometry
from polyrdm.learning.coverage import check_sequence
from polyrdm.learning.info import ModelInfo
from polyrdm.learning.model import Model
from polyrdm.learning.stream import Stream
from polyrdm.molecule import chain_sizes, n_electrons
from polyrdm.properties import Property, check_properties, compute_properties, local_energy
from polyrdm.properties.energy import outermost_energy
from polyrdm.reference.energy import rdm_energy
from polyrdm.result import Result, ResultWriter, conventions
from polyrdm.sparse import BlockSparse, Layout
from polyrdm.types import Distances, Floats, Progress, no_progress

MAX_CONFORMATIONS = 10_000
MAX_RESULT_BYTES = 64 * 2**30
_ELEMENTS_AT_ONCE = 2**24
_WORST_BLOCK_LIMIT = 0.02


class PredictionSpec(ChainSpec):
    conformations: Annotated[list[Distances], Field(fail_fast=True)] | None = Field(
        None,
        min_length=1,
        max_length=MAX_CONFORMATIONS,
        description="Several lists of distances, as one batch.",
    )
    properties: list[Property] = Field([], max_length=20, fail_fast=True)
    purify: bool | None = Field(None, description="True unless the model is the paper's.")
    extrapolate: bool = Field(False, description="Whether to predict a geometry outside the model's range.")


def predict(
    model: Model,
    chain: Chain,
    purify: bool | None = None,
    extrapolate: bool = False,
    properties: Iterable[Property] = (),
) -> Result:
    """One conformation, in memory."""
    _check_chain(model.info, chain, None, extrapolate)
    purified, pieces = model.info.purifies(purify), defaultdict(list)
    stream = Stream(model, chain, chain.distances, purified)
    for name, _, piece in stream:
        pieces[name].append(piece)
    (summary,) = _vouched(stream.summaries, extrapolate)
    tensors = {name: BlockSparse.join(found) for name, found in pieces.items()}
    result = Result(chain, model.level, tensors["rdm1"], tensors.get("cumulant"))
    summary |= _properties(model, result, purified, properties)
    return replace(result, summary=_counts(model.info, chain, purified) | summary)


def raw_rdm1s(
    model: Model, chain: Chain, conformations: Floats, extrapolate: bool = False
) -> tuple[Layout, Floats]:
    """The unpurified 1-RDMs of `conformations`, [rows, blocks - 1] in ångström, with no overlaps computed.

    Returns their layout and their values [rows, values]: `BlockSparse(layout, values[row])` is one of them.
    """
    conformations = chain.checked(conformations)
    _check_chain(model.info, chain, conformations, extrapolate)
    geometry, whole = Geometry.of(chain.family, chain.sequence, conformations), range(len(chain))
    main, *rest = (fits.assemble(geometry, whole) for fits in model.assemblers.values() if fits.rank == 2)
    return main.layout, sum((part.values for part in rest), start=main.values)


def check_prediction(info: ModelInfo, spec: PredictionSpec) -> Cost:
    """What a request will cost, if the model serves it. Cheap."""
    return _cost(info, spec, *checked_request(info, spec))


def write_prediction(
    model: Model, spec: PredictionSpec, path: Path, progress: Progress = no_progress
) -> dict[str, Any]:
    """Stream a prediction of any size into a result file, and return its summary."""
    chain, conformations = checked_request(model.info, spec)
    _cost(model.info, spec, chain, conformations)
    distances = chain.distances[None] if conformations is None else conformations
    purified, summaries = model.info.purifies(spec.purify), []
    step = max(_ELEMENTS_AT_ONCE // _elements(model.info, chain, purified), 1)
    with ResultWriter(path, chain, model.level, conformations) as writer:
        for start in range(0, len(distances), step):
            stream = Stream(model, chain, distances[start : start + step], purified)
            for name, row, piece in stream:
                writer.append(name, piece, start + row)
                progress(
                    (start + row) * len(chain) + int(piece.layout.places[-1, 0]) + 1,
                    distances.size + len(distances),
                )
            summaries += _vouched(stream.summaries, spec.extrapolate)
        if spec.properties:
            for row, summary in enumerate(summaries):
                summary |= _properties(model, writer.result(row), purified, spec.properties)
        listed = (
            summaries[0]
            if conformations is None
            else {key: [s[key] for s in summaries] for key in summaries[0]}
        )
        writer.summary = _counts(model.info, chain, purified) | listed
    return writer.summary


def checked_request(info: ModelInfo, spec: PredictionSpec) -> tuple[Chain, Floats | None]:
    if spec.family is not None and spec.family.casefold() != info.family.name.casefold():
        raise InputError("family", f"the model is of {info.family.name}, not {spec.family}; leave family out")
    if spec.conformations is not None and spec.distances is not None:
        raise InputError("conformations", "give either distances or conformations, not both")
    chain = spec.build(info.family)
    batch = chain.checked(spec.conformations) if spec.conformations else None
    _check_chain(info, chain, batch, spec.extrapolate, "sequence" if spec.monomers is None else "monomers")
    return chain, batch


def _check_chain(
    info: ModelInfo, chain: Chain, conformations: Floats | None, extrapolate: bool, field: str = "sequence"
) -> None:
    if chain.family != info.family:
        raise InputError("family", f"the model is of {info.family.name}; build the chain from model.family")
    check_sequence(info, chain.sequence, field)
    if not extrapolate:
        info.domain.check_geometry(chain, conformations)


def _vouched(summaries: list[dict[str, Any]], extrapolate: bool) -> list[dict[str, Any]]:
    """Distances that are each in range may still combine in a way that training never showed."""
    for worst in (summary["worst_block"] for summary in summaries if not extrapolate):
        if not worst["estimated_rmse"] < _WORST_BLOCK_LIMIT:
            raise InputError(
                "distances",
                f"between blocks {worst['blocks'][0]} and {worst['blocks'][1]} the model expects errors of "
                f"{worst['estimated_rmse']:.1g}, above its limit of {_WORST_BLOCK_LIMIT}; train on more "
                'conformations like this one or, to predict all the same, set "extrapolate": true',
            )
    return summaries


def _properties(model: Model, result: Result, purified: bool, names: Iterable[Property]) -> dict[str, Any]:
    found = compute_properties(result, names, model.energy)
    if "energy" in found and model.level.correlated:
        found["energy_rmse"] = _correlated_error(model, result, purified, found["energy"])
    return found


def _correlated_error(model: Model, result: Result, purified: bool, energy: float) -> float:
    """No equation measures it, so it is the distance from a second opinion, with that opinion's own error."""
    local = local_energy(result.chain, model.energy) if model.energy.rmse is not None else {}
    if local.get("local_energy") is not None:
        return hypot(energy - local["local_energy"], local["local_energy_rmse"])
    pure = result if purified else predict(model, result.chain, purify=True, extrapolate=True)
    second = energy if purified else rdm_energy(pure.chain, pure.level, pure.rdm1.dense(), pure.cumulant)
    return hypot(energy - second, outermost_energy(pure), local.get("local_energy_rmse", 0))


def _counts(info: ModelInfo, chain: Chain, purified: bool) -> dict[str, Any]:
    return {
        "n_orbitals": sum(chain_sizes(chain, info.level)),
        "n_electrons": n_electrons(chain, info.level),
        "purified": purified,
        "warnings": info.warnings,
        "conventions": conventions(info.level),
    }


def _elements(info: ModelInfo, chain: Chain, purified: bool) -> int:
    """About how many numbers one conformation's tensors hold."""
    sizes = chain_sizes(chain, info.level)
    size, mean = sum(sizes), sum(sizes) / len(sizes)
    elements = size * mean * min(info.reach(purified) + 1, len(sizes))
    if (reach := info.settings.cumulant_r_q) is not None:
        elements += size * (mean * min(reach + 1, len(sizes))) ** 3
    return int(elements)


def _cost(info: ModelInfo, spec: PredictionSpec, chain: Chain, conformations: Floats | None) -> Cost:
    count, purified = 1 if conformations is None else len(conformations), info.purifies(spec.purify)
    elements = _elements(info, chain, purified)
    if 8 * elements * count > MAX_RESULT_BYTES:
        raise InputError(
            "sequence" if count == 1 else "conformations",
            f"the result would take {8 * elements * count / 2**30:.0f} GB, above the limit of "
            f"{MAX_RESULT_BYTES // 2**30}; ask for a shorter chain or fewer conformations",
        )
    # Properties read a conformation whole; the prediction itself holds a few windows.
    memory = min(150 * elements, 10**9) + 16 * elements * bool(spec.properties)
    own = Cost(
        0.002 + elements * (3e-7 if purified and not info.level.correlated else 5e-8), memory, 8 * elements
    )
    return (own + check_properties(spec.properties, chain, info.level)) * count
