"""The fields of each request, declared once for the routes, the client, the commands and in-process calls.

Nothing here loads the science, so a command that only talks to a service starts quickly.
"""

from annotationlib import Format
from collections.abc import Callable
from inspect import Parameter, signature
from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator, Field, StringConstraints, field_validator

from polyrdm.errors import listed
from polyrdm.family import MAX_BLOCKS
from polyrdm.formats import Quantity, Rdm2Part
from polyrdm.subject import Given, Subject
from polyrdm.types import Distances, Name, Spec

MAX_CONFORMATIONS = 10_000
MAX_ROWS = 20_000

_ANY_CASE = BeforeValidator(lambda text: text.lower() if isinstance(text, str) else text)
Property = Literal[
    "energy",
    "local_energy",
    "dipole",
    "charges",
    "esp_charges",
    "bond_orders",
    "levels",
    "spectrum",
    "occupations",
    "gradient",
    "atom_errors",
    "correlation",
]
Method = Annotated[Literal["weighted", "paper", "flexible"], _ANY_CASE]
Steps = Annotated[int, Field(ge=0, le=40, strict=True)]
Number = Annotated[float, Field(allow_inf_nan=False, strict=True)]
Text = Annotated[
    str, StringConstraints(strip_whitespace=True, to_lower=True, pattern="^[ -~]+$", max_length=60)
]
Blocks = (
    Annotated[list[Name], Field(max_length=MAX_BLOCKS, fail_fast=True)]
    | Annotated[int, Field(ge=0, le=MAX_BLOCKS, strict=True)]
)
_ONE_OR_MORE = BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])
_MOST_UNITS = 4
Smiles = Annotated[str, StringConstraints(strip_whitespace=True, pattern="^[ -~]+$", max_length=1000)]
Units = Annotated[list[Smiles], Field(min_length=1, max_length=_MOST_UNITS), _ONE_OR_MORE]


class FileOptions(Spec):
    """Of the formats that can hold more than one thing."""

    of: Text = Field(
        "density", description="For a cube: density, potential, or an orbital such as homo, lumo+1 or 12"
    )
    region: Annotated[str, StringConstraints(max_length=200)] | None = Field(
        None, description="For a cube: x,y,z of its lowest corner and of its highest, in ångström"
    )
    equivalent: bool = Field(
        False, description="For mol2 and charges: average over atoms that are bonded alike"
    )

    @field_validator("of", "region", mode="before")
    @classmethod
    def _as_text(cls, given: object) -> object:
        return str(given).strip("[]") if isinstance(given, int | list) else given


class Output(FileOptions):
    """A file that is made from a result, as its download names it."""

    tensor: Quantity = "rdm1"
    format: Annotated[str, StringConstraints(to_lower=True, max_length=20)]
    part: Rdm2Part = "cumulant"
    row: int | None = Field(None, ge=0, le=10**9)
    block: tuple[Annotated[int, Field(ge=0)], ...] | None = Field(None, max_length=4)


class Properties(Spec):
    properties: list[Property] = Field(
        [], max_length=20, fail_fast=True, description=f"Some of {listed(get_args(Property))}"
    )
    outputs: list[Output] = Field(
        [],
        max_length=50,
        description="The files that will be downloaded. One that its format cannot hold refuses the request",
    )


class Purifying(Spec):
    purify: bool | None = Field(None, description="By default true, except for the paper's model")


class BatchSpec(Subject):
    conformations: Annotated[list[Distances], Field(fail_fast=True)] | None = Field(
        None,
        min_length=1,
        max_length=MAX_CONFORMATIONS,
        description="Several lists of distances, as one batch",
    )
    extrapolate: bool = Field(False, description="Whether to allow a geometry outside the model's range")


class PredictionSpec(Purifying, Properties, BatchSpec):
    pass


class TrajectorySpec(Properties, Subject):
    select: Annotated[str, StringConstraints(pattern=r"^[-0-9:, ]+$", max_length=10**5)] | None = Field(
        None,
        description="The frames, such as 0:1000:10 or 3,7,-1, counted from 0 as in Python; by default all",
    )
    matrices: bool = Field(False, description="Whether to keep each frame's matrices")
    extrapolate: bool = Field(False, description="Whether to allow a geometry outside the model's range")

    @field_validator("select", mode="before")
    @classmethod
    def _as_text(cls, given: object) -> object:
        return ",".join(map(str, given)) if isinstance(given, list) else given


class RelaxationSpec(Purifying, Properties, Subject):
    """Free unless `length` or `tension_nn` is given. `distances`, if given, are where the search starts."""

    length: Number | None = Field(
        None, gt=0, description="Ångström from the first block's plane to the last's"
    )
    tension_nn: Number | None = Field(None, ge=-1000, le=1000, description="Nanonewtons; negative compresses")


class Straining(Subject):
    strains: list[Number] = Field(
        [step / 100 for step in range(-4, 5)],
        min_length=1,
        max_length=1000,
        description="Of the whole chain, as fractions of its nominal length",
    )


class LevelFields(Spec):
    """As typed. `Level` checks and resolves them."""

    method: Text = Field("b3lyp", description="hf, ccsd or a functional; b3lyp has VWN-RPA correlation")
    basis: Text = Field("6-31g*", description="One in PySCF's library")
    cartesian: bool = Field(False, description="Six d functions, not five")
    auxbasis: Text | None = Field(
        "default",
        validate_default=True,
        description="A fitting basis, or null for exact integrals; by default only DFT is fitted",
    )
    grid_level: int = Field(3, ge=0, le=9, strict=True, description="Of DFT's grid")
    frozen_core: bool = Field(False, description="For CCSD: leave the core uncorrelated")


class Calculating(Spec):
    level: LevelFields = LevelFields()
    cumulant_range: int | None = Field(
        None,
        ge=0,
        le=1000,
        strict=True,
        description="For CCSD: the steps between blocks to keep; by default all",
    )


class Sampling(Subject):
    """Either `count` conformations drawn around the chain's distances, the given `conformations`,
    or the frames of structures."""

    sequences: list[Blocks] | None = Field(
        None,
        min_length=1,
        max_length=1000,
        fail_fast=True,
        description="In place of one chain: several sequences or monomer counts, which the rows take in turn",
    )
    structures: list[Given] | None = Field(
        None, min_length=1, max_length=1000, fail_fast=True, description="In place of one structure: several"
    )
    count: int | None = Field(
        None,
        ge=1,
        le=MAX_ROWS,
        strict=True,
        description="How many to draw, or how many frames to take, evenly spaced",
    )
    seed: int | None = Field(None, ge=0, lt=2**63, strict=True, description="Drawn afresh if left out")
    sigma: float = Field(
        0.05, ge=0, le=0.5, strict=True, description="Their spread, as a fraction of nominal"
    )
    conformations: list[Distances] | None = Field(None, min_length=1, max_length=MAX_ROWS, fail_fast=True)

    @property
    def given(self) -> list[Given]:
        return super().given + (self.structures or [])


class ReferenceSpec(Properties, Calculating, Subject):
    pass


class DatasetSpec(Calculating, Sampling):
    pass


class Importing(Spec):
    recompute_energy: bool = Field(
        False, description="Hold row 0's energy to polyrdm's precision, at any cost"
    )


class Settings(Spec):
    """Whatever is left out takes the method's default. Ranges count steps between building blocks."""

    r_q: Steps | None = Field(None, description="The range of the RDM blocks that are kept.")
    cumulant_r_q: Steps | None = Field(None, description="The same for the cumulant, if it is to differ.")
    r_c: Steps | None = Field(None, description="How far an environment reaches.")
    tolerance: float | None = Field(
        None, ge=1e-9, le=1e-3, description="The error per element that compressing the model may add."
    )
    cumulant_tolerance: float | None = Field(
        None, ge=1e-9, le=1e-3, description="The same for the cumulant, if it is to differ."
    )
    factored: bool | None = Field(
        None, description="Weighted: whether to keep the cumulant's blocks factored."
    )
    scheme: Annotated[Literal["centred", "extended", "whole"], _ANY_CASE] | None = Field(
        None, description="Paper: how environments are cut from the chain."
    )
    quadratic_spread: Steps | None = Field(None, description="Paper: how far apart two factors may be.")
    cubic_spread: Steps | None = Field(None, description="Paper: how far apart three factors may be.")
    max_terms: int | None = Field(None, ge=100, le=5000, description="Weighted: the most terms in one fit.")
    symmetry: bool | None = Field(None, description="Weighted: whether to use the family's symmetries.")


class TrainingSpec(Spec):
    method: Method | None = Field(
        None,
        description="weighted (the default for chains), paper, or flexible (the default for structures)",
    )
    max_conformations: int | None = Field(None, ge=1, strict=True, description="The first n of each dataset")
    holdout: int = Field(0, ge=0, strict=True, description="How many of those rows to set aside and score")
    settings: Settings = Settings()


class BuildSpec(Spec):
    smiles: Units
    monomers: Annotated[list[Annotated[int, Field(ge=1, le=10**5, strict=True)]], _ONE_OR_MORE] = Field(
        min_length=1, max_length=_MOST_UNITS, description="How many in all, or of each unit"
    )
    order: Annotated[Literal["random", "block", "alternating"], _ANY_CASE] = Field(
        "random", description="Of a copolymer's units: random, block or alternating"
    )
    tacticity: Annotated[Literal["atactic", "isotactic", "syndiotactic"], _ANY_CASE] = Field(
        "atactic",
        description="Of the centres that the SMILES leaves open: atactic, isotactic or syndiotactic",
    )
    ends: list[Smiles] | None = Field(
        None,
        min_length=2,
        max_length=2,
        description="The two end groups, such as *C and *O; by default hydrogen, or hydroxyl on an acid",
    )
    kelvin: Number = Field(300, ge=50, le=700, description="The temperature")
    seed: int | None = Field(None, ge=0, lt=2**63, strict=True, description="Drawn afresh if left out")


class LearningSpec(Subject):
    smiles: Units | None = Field(
        None, description="In place of a structure: of one repeat unit, or of several"
    )
    level: LevelFields = LevelFields()
    max_references: int = Field(80, ge=1, le=2000, strict=True, description="The most to compute")
    target_rmse: Number = Field(
        1.5e-4, gt=0, le=1, description="The error at which to stop, scaled to a molecule of 360 orbitals"
    )


class EvaluationSpec(Purifying):
    energies: int = Field(0, ge=0, le=10**6, strict=True, description="How many energies to evaluate")


def takes[F: Callable[..., object]](*specs: type[Spec], but: str = "") -> Callable[[F], F]:
    """Shows the specs' fields as a function's keywords, to `help` and to notebooks."""

    def decorate(function: F) -> F:
        own = signature(function, annotation_format=Format.FORWARDREF)
        named = {name: each for name, each in own.parameters.items() if each.kind != Parameter.VAR_KEYWORD}
        fields = {name: field for spec in specs for name, field in spec.model_fields.items() if name != but}
        for name in [name for name in fields if name not in named]:
            named[name] = Parameter(name, Parameter.KEYWORD_ONLY, default=fields[name].default)
        function.__signature__ = own.replace(parameters=list(named.values()))  # type: ignore[attr-defined]
        return function

    return decorate
