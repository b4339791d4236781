"""The conformations of a dataset, before any has been computed."""

from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from secrets import randbelow
from typing import Literal

from pydantic import Field

from polyrdm.chain import Chain
from polyrdm.errors import InputError
from polyrdm.family import Family
from polyrdm.level import Level
from polyrdm.requests import MAX_ROWS, Sampling
from polyrdm.structure import Structure
from polyrdm.subject import Atoms, Subject
from polyrdm.types import Spec

MAX_DISTANCES = 1_000_000
_SEEDS = 2**32


def seeded[S: Sampling](spec: S) -> S:
    """With the seed that will be used, so that it can be recorded."""
    drawn = spec.count is not None and spec.seed is None and not spec.given
    return spec.model_copy(update={"seed": randbelow(_SEEDS)}) if drawn else spec


def sampled(spec: Sampling) -> Sequence[Structure]:
    """The rows of a seeded request, checked."""
    if not spec.given:
        return _chains(spec, spec.named_family())
    spec.refuse_beside("structure", "family", "sequences", "conformations", "seed", "sigma")
    frames = [frame for ensemble in spec.ensembles() for frame in ensemble.alone(spec.cluster)]
    if not (count := spec.count or len(frames)) <= min(len(frames), MAX_ROWS):
        raise InputError(
            "count", f"there are {len(frames)} frames; take {min(len(frames), MAX_ROWS)} or fewer"
        )
    rows = [frames[number * len(frames) // count] for number in range(count)]
    if sum(row.positions.size for row in rows) > 10 * MAX_DISTANCES:
        raise InputError(
            "count", f"the rows exceed the limit of {10 * MAX_DISTANCES} coordinates; take fewer"
        )
    return rows


def subject_of(structure: Structure) -> Subject:
    """The request that names it, with nothing left to resolve."""
    if isinstance(structure, Chain):
        return Subject(
            family=structure.family.name,
            sequence=list(structure.sequence),
            distances=structure.distances.tolist(),
        )
    return Subject(structure=Atoms.of(structure))


def _chains(spec: Sampling, family: Family) -> list[Chain]:
    if (spec.count is None) == (spec.conformations is None):
        raise InputError("count", "give exactly one of count and conformations (a list of distance lists)")
    if spec.conformations is not None:
        spec.refuse_beside("conformations", "sequences", "distances", "seed", "sigma")
        centre = spec.build(family)
        _check_size("conformations", len(spec.conformations), centre)
        return [centre.at(row) for row in centre.checked(spec.conformations)]
    samples = (_sample(spec, centre, turn) for turn, centre in enumerate(_centres(spec, family)))
    return [row for row in chain.from_iterable(zip_longest(*samples)) if row is not None]


def _centres(spec: Sampling, family: Family) -> Iterator[Chain]:
    if spec.sequences is None:
        yield spec.build(family)
        return
    spec.refuse_beside("sequences", "sequence", "monomers", "distances")
    if (spec.count or 0) < len(spec.sequences):
        raise InputError("count", f"it counts the rows of all sequences; give {len(spec.sequences)} or more")
    for number, blocks in enumerate(spec.sequences):
        try:
            yield Chain.build(family, blocks)
        except InputError as error:
            raise InputError(f"sequences[{number}]", error.reason) from None


def _sample(spec: Sampling, centre: Chain, turn: int) -> list[Chain]:
    assert spec.count is not None and spec.seed is not None
    _check_size("count", spec.count, centre)
    count = len(range(turn, spec.count, len(spec.sequences or [centre])))
    rows = centre.sample(count, spec.seed + turn * _SEEDS, spec.sigma) + (centre.distances - centre.nominal)
    try:
        return [centre.at(row) for row in centre.checked(rows)]
    except InputError as error:
        raise InputError("sigma", f"a sampled {error.reason}; give a smaller sigma") from None


def _check_size(field: str, rows: int, centre: Chain) -> None:
    if rows * (len(centre) - 1) > MAX_DISTANCES:
        raise InputError(
            field,
            f"{rows} rows of {len(centre)} blocks exceed the limit of {MAX_DISTANCES} distances; "
            "give fewer rows or a shorter chain",
        )


class Geometries(Spec):
    """A file of uncomputed rows, for machines that cannot reach the service."""

    format: Literal["polyrdm-geometries"] = "polyrdm-geometries"
    version: Literal[1] = 1
    family: Family | None
    level: Level
    cumulant_range: int | None = None
    seed: int | None = None
    rows: list[Subject] = Field(min_length=1)
