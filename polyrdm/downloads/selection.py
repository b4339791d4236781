"""The part of a result file that a download asks for."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import Literal

from polyrdm.errors import InputError
from polyrdm.result import Result, ResultFile, TensorName
from polyrdm.sparse import BlockSparse, Layout, Place

Tensor = Literal["rdm1", "rdm2"]
Part = Literal["cumulant", "full"]


@dataclass(frozen=True)
class Selection:
    """A tensor, or one `block` of it, for every conformation in the file or for one `row`."""

    file: ResultFile
    tensor: Tensor
    part: Part = "cumulant"
    block: Place | None = None
    row: int | None = None

    def __post_init__(self) -> None:
        level, blocks, rows = self.file.level, len(self.file.sequence), self.file.batch or 1
        if self.tensor == "rdm2" and not level.correlated:
            raise InputError("rdm2", f"{level.method} gives a 1-RDM only; download rdm1, or use ccsd")
        if self.row is not None and not 0 <= self.row < rows:
            raise InputError("row", f"the result has no such conformation; give 0 to {rows - 1}")
        if self.block is not None and (
            len(self.block) != self.rank or not all(0 <= index < blocks for index in self.block)
        ):
            raise InputError("block", f"give {self.rank} building blocks, each from 0 to {blocks - 1}")

    @property
    def rank(self) -> int:
        return 4 if self.tensor == "rdm2" else 2

    @property
    def stored_name(self) -> TensorName:
        return "cumulant" if self.tensor == "rdm2" else "rdm1"

    @property
    def is_batch(self) -> bool:
        return self.file.batch is not None and self.row is None

    @property
    def rows(self) -> range:
        return range(self.file.batch or 1) if self.row is None else range(self.row, self.row + 1)

    @property
    def layout(self) -> Layout:
        return self.file.layout(self.stored_name)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the dense array, with a leading axis for a batch."""
        one = (self.layout.n_orbitals,) * self.rank if self.block is None else self.layout.shape(self.block)
        return (len(self.rows), *one) if self.is_batch else one

    @property
    def dense_bytes(self) -> int:
        return 8 * prod(self.shape)

    def pieces(self, row: int) -> Iterator[BlockSparse]:
        return self.file.pieces(self.stored_name, row)

    def result(self) -> Result:
        """The one conformation chosen, in memory."""
        return self.file.result(self.rows[0])
