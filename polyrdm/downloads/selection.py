"""The part of a result file that a download asks for."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from pyscf import gto

from polyrdm.formats import Quantity, Rdm2Part
from polyrdm.level.molecule import molecule
from polyrdm.level.overlap import overlap
from polyrdm.requests import FileOptions
from polyrdm.result import Result, TensorName
from polyrdm.result.file import ResultFile
from polyrdm.sparse import BlockSparse, Layout, Place
from polyrdm.types import Floats


@dataclass(frozen=True)
class Selection:
    """A tensor, or one `block` of it, for every conformation in the file or for one `row`."""

    file: ResultFile
    tensor: Quantity
    part: Rdm2Part = "cumulant"
    block: Place | None = None
    row: int | None = None
    options: FileOptions = field(default_factory=FileOptions)

    @property
    def rank(self) -> int:
        return 4 if self.tensor == "rdm2" else 2

    @property
    def is_batch(self) -> bool:
        return self.file.frames.is_batch and self.row is None

    @property
    def rows(self) -> range:
        return self.file.frames.rows(self.row)

    @property
    def layout(self) -> Layout:
        """That of the 1-RDM, for the orbitals of each block."""
        return self.file.layout("rdm1", self.rows[0])

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the dense array, with a leading axis for a batch."""
        one = (self.layout.n_orbitals,) * self.rank if self.block is None else self.layout.shape(self.block)
        return (len(self.rows), *one) if self.is_batch else one

    def pieces(self, row: int) -> tuple[Layout, Iterable[BlockSparse]]:
        """The tensor's layout, and the pieces that make it up."""
        if self.tensor == "overlap":
            whole = overlap(self.file.frames[row], self.file.level)
            return whole.layout, [whole]
        return self.file.layout(self._stored, row), self.file.pieces(self._stored, row)

    def read_block(self, place: Place, row: int) -> Floats:
        if self.tensor == "overlap":
            whole = self.file.frames[row]
            sides = (whole.part(np.arange(*whole.first_atoms[block : block + 2])) for block in place)
            return np.asarray(
                gto.intor_cross("int1e_ovlp", *(molecule(side, self.file.level) for side in sides))
            )
        return self.file.block(self._stored, place, row)

    def result(self) -> Result:
        """The chosen conformation's 1-RDM and any operator, for a format that needs all of it at once."""
        file, row = self.file, self.rows[0]
        return Result(file.frames[row], file.level, file.tensor("rdm1", row), fock=file.fock(row))

    @property
    def _stored(self) -> TensorName:
        return "cumulant" if self.tensor == "rdm2" else "rdm1"
