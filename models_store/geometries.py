"""The conformations of a dataset, before any has been computed."""

from collections.abc import Iterator
from itertools import chain, zip_longest
from secrets import randbelow
from typing import Annotated, Literal, Self

from pydantic import Field

from polyrdm.chain import Chain, ChainSpec
from polyrdm.errors import InputError
from polyrdm.family import MAX_BLOCKS, Family
from polyrdm.level import Level
from polyrdm.types import Distances, Name, Spec

MAX_ROWS = 20_000
MAX_DISTANCES = 1_000_000
_SEEDS = 2**32

Blocks = (
    Annotated[list[Name], Field(max_length=MAX_BLOCKS, fail_fast=True)]
    | Annotated[int, Field(ge=0, le=MAX_BLOCKS, strict=True)]
)


class Sampling(ChainSpec):
    """Either `count` conformations drawn around the chain's distances, or the given `conformations`."""

    sequences: list[Blocks] | None = Field(
        None,
        min_length=1,
        max_length=1000,
        fail_fast=True,
        description="In place of one chain: several sequences or monomer counts, which the rows take in turn",
    )
    count: int | None = Field(None, ge=1, le=MAX_ROWS, strict=True)
    seed: int | None = Field(None, ge=0, lt=2**63, strict=True, description="Drawn afresh if left out")
    sigma: float = Field(0.05, ge=0, le=0.5, strict=True, description="A fraction of nominal")
    conformations: list[Distances] | None = Field(None, min_length=1, max_length=MAX_ROWS, fail_fast=True)

    def seeded(self) -> Self:
        """With the seed that will be used, so that it can be recorded."""
        drawn = self.count is not None and self.seed is None
        return self.model_copy(update={"seed": randbelow(_SEEDS)}) if drawn else self

    def chains(self, family: Family) -> list[Chain]:
        """The rows, checked. Call `seeded` first."""
        if (self.count is None) == (self.conformations is None):
            raise InputError(
                "count", "give exactly one of count and conformations (a list of distance lists)"
            )
        if self.conformations is not None:
            self._refuse_with("conformations", "sequences", "distances", "seed", "sigma")
            centre = self.build(family)
            _check_size("conformations", len(self.conformations), centre)
            return [centre.at(row) for row in centre.checked(self.conformations)]
        samples = (self._sample(centre, turn) for turn, centre in enumerate(self._centres(family)))
        return [row for row in chain.from_iterable(zip_longest(*samples)) if row is not None]

    def _centres(self, family: Family) -> Iterator[Chain]:
        if self.sequences is None:
            yield self.build(family)
            return
        self._refuse_with("sequences", "sequence", "monomers", "distances")
        if (self.count or 0) < len(self.sequences):
            raise InputError(
                "count", f"it counts the rows of all sequences; give {len(self.sequences)} or more"
            )
        for number, blocks in enumerate(self.sequences):
            try:
                yield Chain.build(family, blocks)
            except InputError as error:
                raise InputError(f"sequences[{number}]", error.message) from None

    def _sample(self, centre: Chain, turn: int) -> list[Chain]:
        assert self.count is not None and self.seed is not None
        _check_size("count", self.count, centre)
        count = len(range(turn, self.count, len(self.sequences or [centre])))
        rows = centre.sample(count, self.seed + turn * _SEEDS, self.sigma) + (
            centre.distances - centre.nominal
        )
        try:
            return [centre.at(row) for row in centre.checked(rows)]
        except InputError as error:
            raise InputError("sigma", f"a sampled {error.message}; give a smaller sigma") from None

    def _refuse_with(self, given: str, *others: str) -> None:
        for other in others:
            if getattr(self, other) != Sampling.model_fields[other].default:
                raise InputError(other, f"it has no meaning beside {given}; leave one of them out")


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
    family: Family
    level: Level
    cumulant_range: int | None = None
    seed: int | None = None
    rows: list[ChainSpec] = Field(min_length=1)
