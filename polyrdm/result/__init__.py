"""The density matrices of a prediction or a reference, and the sink that collects them."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pyscf import gto

from polyrdm.chain import Chain, as_chain
from polyrdm.level import Level
from polyrdm.level.molecule import block_sizes, molecule
from polyrdm.requests import FileOptions, takes
from polyrdm.result import notebook
from polyrdm.sparse import BlockSparse, Layout
from polyrdm.structure import Frames, Structure
from polyrdm.types import Floats

if TYPE_CHECKING:
    from ase import Atoms
    from matplotlib.figure import Figure

TensorName = Literal["rdm1", "cumulant", "fock"]
MAX_WHOLE_ORBITALS = 2000
"""For what is made from the dense matrices. A larger prediction keeps no operator."""

CONVENTIONS = {
    "basis": "atomic orbitals in PySCF's order, with atoms in the order of the structure; S is their overlap",
    "spin": "spin-traced, closed shell",
    "units": "ångström and hartree",
    "electron_count": "Tr(D S) = N",
}
RDM2_CONVENTIONS = {
    "rdm2": "G[pqrs] = L[pqrs] + D[pq] D[rs] - D[ps] D[rq] / 2, in the order of PySCF's make_rdm2",
    "cumulant": "L[pqrs], the connected part of G; the sum over rs of L[pqrs] S[rs] is (D S D / 2 - D)[pq]",
    "energy": "E = E_nuc + sum h[pq] D[pq] + sum (pq|rs) G[pqrs] / 2",
}


def conventions(level: Level) -> dict[str, str]:
    return CONVENTIONS | RDM2_CONVENTIONS if level.correlated else CONVENTIONS


def residue_names(structure: Structure) -> dict[str, list[str]]:
    return {"residues": structure.residues.names} if structure.residues else {}


@dataclass(frozen=True, eq=False)
class Result:
    """One conformation's matrices. `cumulant` is None unless the level is correlated.

    `fock` is the operator that gave D, in hartree, if it was kept.
    """

    structure: Structure
    level: Level
    rdm1: BlockSparse
    cumulant: BlockSparse | None = None
    summary: dict[str, Any] = field(default_factory=dict)
    fock: BlockSparse | None = None

    @classmethod
    def of_dense(
        cls,
        structure: Structure,
        level: Level,
        rdm1: Floats,
        cumulant: BlockSparse | None,
        summary: dict[str, Any],
        fock: Floats | None = None,
    ) -> Result:
        """From a reference's `rdm1` and `fock`, [m, m]."""
        whole = Layout.band(block_sizes(structure, level), 2, None)
        operator = None if fock is None else BlockSparse.from_dense(fock, whole)
        return cls(structure, level, BlockSparse.from_dense(rdm1, whole), cumulant, summary, operator)

    def __repr__(self) -> str:
        tensors = "1-RDM" if self.cumulant is None else "1-RDM and cumulant"
        return f"<{tensors} of {self.structure.name}, {self.rdm1.layout.n_orbitals} orbitals, {self.level}>"

    @property
    def chain(self) -> Chain:
        """The structure, if it was built of a family's blocks."""
        return as_chain(self.structure)

    def molecule(self) -> gto.Mole:
        """The PySCF molecule in whose orbitals the matrices are given."""
        return molecule(self.structure, self.level)

    def to_ase(self) -> Atoms:
        """With the fitted charges as its initial ones, if they were asked for."""
        atoms = self.structure.to_ase()
        if np.ndim(charges := self.summary.get("esp_charges", 0)) == 1:
            atoms.set_initial_charges(charges)
        return atoms

    @takes(FileOptions)
    def save(self, path: Path | str, **options: Any) -> None:
        """In the format that the suffix names. `.h5` holds everything, and `load_result` reads it."""
        from polyrdm.downloads import save

        save(self, Path(path), FileOptions.checked(options))

    def plot_spectrum(self) -> Figure:
        """The density of states, if `spectrum` was asked for."""
        return notebook.spectrum_figure(self)

    def plot_matrix(self) -> Figure:
        """The size of D between each two building blocks or atoms."""
        return notebook.matrix_figure(self)

    def _repr_html_(self) -> str:
        return notebook.summary_html(self)


class Sink:
    """Collects the tensors of some frames in memory, piece by piece."""

    def __init__(self, frames: Frames, level: Level) -> None:
        self.frames, self.level = frames, level
        self.summary: dict[str, Any] = {}
        self._pieces: dict[tuple[TensorName, int], list[BlockSparse]] = defaultdict(list)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def append(self, name: TensorName, piece: BlockSparse, row: int = 0) -> None:
        self._pieces[name, row].append(piece)

    def result(self, row: int = 0) -> Result:
        cumulant = self._tensor("cumulant", row) if self.level.correlated else None
        fock = self._tensor("fock", row) if self._holds("fock", row) else None
        return Result(self.frames[row], self.level, self._tensor("rdm1", row), cumulant, self.summary, fock)

    def _holds(self, name: TensorName, row: int) -> bool:
        return (name, row) in self._pieces

    def _tensor(self, name: TensorName, row: int) -> BlockSparse:
        self._pieces[name, row] = [whole := BlockSparse.join(self._pieces[name, row])]
        return whole
