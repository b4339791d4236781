"""What every kind of model does. Nothing outside a kind's own room knows more of it than this."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol

import h5py
from pydantic import Field

from polyrdm.chain import Chain
from polyrdm.cost import Cost
from polyrdm.dataset import Dataset
from polyrdm.errors import InputError
from polyrdm.family import Family
from polyrdm.level import Level, StoredLevel
from polyrdm.properties.surface import EnergyModel
from polyrdm.result import TensorName
from polyrdm.sparse import BlockSparse, Layout
from polyrdm.structure import Frames, Structure
from polyrdm.subject import Subject
from polyrdm.types import Floats, Progress, Spec

FORMAT, OF_FAMILY, OF_STRUCTURES, CALIBRATED = "polyrdm-model", 1, 2, 3
"""The format, and its versions."""


class Metrics(Spec):
    """Errors against references. An RMSE is over every element of the dense tensor, dropped or not."""

    dataset: str = ""
    conformations: int
    seen_in_training: int = Field(description="How many of the conformations the model was trained on.")
    purified: bool
    beyond_purifying: int = Field(0, description="How many were too poor to purify, and were scored raw.")
    energies: int = Field(description="How many of the conformations the energy RMSE covers.")
    rdm1_rmse: float
    rdm1_max_error: float
    estimated_rmse: float = Field(description="What the model expected `rdm1_rmse` to be.")
    trace_rmse: float
    energy_rmse_kcal_mol: float | None = None
    cumulant_rmse: float | None = None
    rdm2_trace_rmse: float | None = None
    contraction_residual: float | None = None


class ModelInfo(Spec, ABC):
    """Everything about a model but its weights. It is enough to check a request, and checks are cheap."""

    streamed: ClassVar[frozenset[str]] = frozenset()
    """The properties that its stream gives, at any size."""

    family: Family | None = None
    level: StoredLevel
    method: str
    warnings: list[str] = Field([])
    metrics: list[Metrics] = Field([])

    def frames(self, spec: Subject) -> Frames:
        """What a request names, if the model serves its atoms."""
        frames = spec.frames(self.family)
        self.check_atoms(
            frames.structure,
            "structure" if spec.given else "sequence" if spec.monomers is None else "monomers",
        )
        return frames

    def straight(self, structure: Structure) -> Chain:
        """The chain of the model's family that the atoms are."""
        raise _no_blocks()

    def check_dataset(self, dataset: Dataset) -> None:
        if dataset.level != self.level:
            raise InputError("dataset", f"its level, {dataset.level}, differs from the model's, {self.level}")
        for part in dataset.parts:
            self.check_atoms(part.structure, "dataset")

    def strain_limits(self, chain: Chain) -> tuple[Floats, Floats]:
        """The least and the most strain served: [2, blocks - 1] of each join, and [2] of the whole."""
        raise _no_blocks()

    @abstractmethod
    def check_atoms(self, structure: Structure, field: str) -> None:
        """Refuse what the model cannot serve in any geometry."""

    @abstractmethod
    def check_geometry(self, frames: Frames) -> None:
        """Refuse what lies outside the model's range, unless the caller extrapolates."""

    @abstractmethod
    def purifies(self, asked: bool | None) -> bool: ...

    @abstractmethod
    def cost(self, frames: Frames, purified: bool) -> Cost:
        """Of one frame. The disk space is that of its matrices."""

    def example(self) -> Chain:
        """The longest chain that it was trained on, at nominal distances."""
        raise _no_blocks()


class Training(Protocol):
    """Of the first so many rows of each of some datasets.

    Making one checks the input, and reads no matrix.
    """

    @property
    def cost(self) -> Cost: ...

    def run(self, progress: Progress) -> Model: ...


class Stream(Protocol):
    """Gives each tensor's name, the frame's number and a piece. Then `summaries` has one for each frame."""

    summaries: list[dict[str, Any]]

    def __iter__(self) -> Iterator[tuple[TensorName, int, BlockSparse]]: ...


@dataclass(frozen=True, eq=False, repr=False)
class Model(ABC):
    info: ModelInfo

    def __repr__(self) -> str:
        subject = self.family.name if self.family else "structures"
        return f"<Model of {subject}, {self.level}, {self.info.method}>"

    @property
    def family(self) -> Family | None:
        return self.info.family

    @property
    def level(self) -> Level:
        return self.info.level

    @property
    def version(self) -> int:
        """The oldest of the file format that can hold it."""
        return OF_STRUCTURES

    @property
    def energy(self) -> EnergyModel:
        raise _no_blocks()

    @abstractmethod
    def stream(
        self, frames: Frames, purified: bool, extrapolate: bool, properties: Collection[str] = ()
    ) -> Stream:
        """Unless it extrapolates, it refuses a frame for whose matrix it cannot vouch."""

    def raw_rdm1s(self, frames: Frames) -> tuple[Layout, Floats]:
        """The values [frames, values] of the unpurified 1-RDMs, by the quickest way."""
        raise _no_blocks()

    def block_types(self, chain: Chain) -> dict[str, Any]:
        """Which blocks of a chain's 1-RDM share a fit, as the report of an analysis."""
        raise _no_blocks()

    @abstractmethod
    def has_seen(self, structure: Structure) -> bool:
        """Whether it was trained on this very geometry."""

    @abstractmethod
    def verify(self) -> None:
        """Raise some error if its parts do not fit together, as in a file that someone has changed."""

    @abstractmethod
    def write(self, file: h5py.File) -> None: ...

    def save(self, path: Path | str) -> None:
        with h5py.File(path, "w", locking=False) as file:
            file.attrs.update(
                format=FORMAT,
                version=self.version,
                info=self.info.model_dump_json(),
            )
            self.write(file)


def _no_blocks() -> InputError:
    return InputError("model", "this needs a model of a family's straight chains, such as polyethylene")
