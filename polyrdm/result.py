"""The density matrices of a prediction or a reference, and the self-describing file that holds them."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

import h5py
import numpy as np
from pydantic import TypeAdapter
from pyscf import gto

from polyrdm.chain import Chain
from polyrdm.errors import InputError
from polyrdm.family import family_from_json
from polyrdm.hdf5 import open_hdf5, reading, text_attribute
from polyrdm.level import Level, StoredLevel
from polyrdm.molecule import chain_sizes, molecule, orbital_labels
from polyrdm.sparse import BlockSparse, Layout, Place, images
from polyrdm.types import Floats

FORMAT = "polyrdm-result"
VERSION = 1
TensorName = Literal["rdm1", "cumulant"]

CONVENTIONS = {
    "basis": "atomic orbitals in PySCF's order, with atoms listed block by block; S is their overlap",
    "spin": "spin-traced, closed shell",
    "units": "ångström and hartree",
    "electron_count": "Tr(D S) = N",
}
RDM2_CONVENTIONS = {
    "rdm2": "G[pqrs] = L[pqrs] + D[pq] D[rs] - D[ps] D[rq] / 2, in the order of PySCF's make_rdm2",
    "cumulant": "L[pqrs], the connected part of G; the sum over rs of L[pqrs] S[rs] is (D S D / 2 - D)[pq]",
    "energy": "E = E_nuc + sum h[pq] D[pq] + sum (pq|rs) G[pqrs] / 2",
}
_STORAGE = (
    "Block k joins the building blocks places[k], with block_sizes orbitals each, and is "
    "values[..., offsets[k]:offsets[k + 1]] in C order. D[qp] = D[pq] and L[qpsr] = L[rspq] = L[srqp] = "
    "L[pqrs] give the blocks that are its images. All other blocks are zero."
)
_CHUNK = 2**14
_PIECE = 2**22
_parsed_level = lru_cache(TypeAdapter[Level](StoredLevel).validate_json)


def conventions(level: Level) -> dict[str, str]:
    return CONVENTIONS | RDM2_CONVENTIONS if level.correlated else CONVENTIONS


@dataclass(frozen=True, eq=False)
class Result:
    """One conformation's matrices. `cumulant` is None unless the level is correlated."""

    chain: Chain
    level: Level
    rdm1: BlockSparse
    cumulant: BlockSparse | None = None
    summary: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        tensors = "1-RDM" if self.cumulant is None else "1-RDM and cumulant"
        size = f"{len(self.chain)} blocks, {self.rdm1.layout.n_orbitals} orbitals"
        return f"<{tensors} of {self.chain.family.name}, {size}, {self.level}>"

    def molecule(self) -> gto.Mole:
        """The PySCF molecule in whose orbitals the matrices are given."""
        return molecule(self.chain, self.level)

    def save(self, path: Path | str) -> None:
        """In the format that the suffix names. `.h5` holds everything, and `load_result` reads it."""
        from polyrdm.downloads import save

        save(self, Path(path))

    def write(self, path: Path) -> None:
        with ResultWriter(path, self.chain, self.level) as writer:
            writer.append("rdm1", self.rdm1)
            if self.cumulant is not None:
                writer.append("cumulant", self.cumulant)
            writer.summary = self.summary


class ResultWriter(AbstractContextManager["ResultWriter"]):
    """Writes tensors piece by piece. A batch has `conformations`, [batch, blocks - 1] in ångström."""

    def __init__(
        self, path: Path | str, chain: Chain, level: Level, conformations: Floats | None = None
    ) -> None:
        self.summary: dict[str, Any] = {}
        self._batch = () if conformations is None else (len(conformations),)
        self._chain, self._level = chain, level
        self._distances = chain.distances[None] if conformations is None else conformations
        self._values: dict[str, h5py.Dataset] = {}
        self._layouts: dict[str, list[Layout]] = {}
        self._written: dict[tuple[str, int], int] = {}
        self._file = file = h5py.File(path, "w", locking=False, rdcc_nbytes=0)
        file.attrs.update(
            format=FORMAT,
            version=VERSION,
            family=chain.family.model_dump_json(),
            level=level.model_dump_json(),
            conventions=json.dumps(conventions(level) | {"storage": _STORAGE}),
        )
        file["sequence"] = np.array(chain.sequence, dtype="S")
        file["distances"] = chain.distances if conformations is None else conformations
        file["block_sizes"] = chain_sizes(chain, level)
        file["orbital_labels"] = np.array(orbital_labels(chain, level), dtype="S")

    def append(self, name: TensorName, piece: BlockSparse, row: int = 0) -> None:
        """Rows come in order, and each has the pieces of the first."""
        start = self._written.get((name, row), 0)
        stop = self._written[name, row] = start + len(piece.values)
        if name not in self._values:
            self._values[name] = self._file.create_dataset(
                f"{name}/values",
                (*self._batch, 0),
                float,
                maxshape=(*self._batch, None),
                chunks=(*(1 for _ in self._batch), min(max(stop, 1), _CHUNK)),
            )
        values = self._values[name]
        if row == 0:
            values.resize(stop, axis=len(self._batch))
            self._layouts.setdefault(name, []).append(Layout(piece.layout.sizes, piece.layout.places))
        values[(*(row for _ in self._batch), slice(start, stop))] = piece.values

    def result(self, row: int) -> Result:
        """What has been written of one conformation, read back."""
        tensors = {
            name: BlockSparse(self._layout(name), values[row if self._batch else ()])
            for name, values in self._values.items()
        }
        return Result(
            self._chain.at(self._distances[row]), self._level, tensors["rdm1"], tensors.get("cumulant")
        )

    def _layout(self, name: str) -> Layout:
        layouts = self._layouts[name]
        return Layout(layouts[0].sizes, np.concatenate([layout.places for layout in layouts]))

    def __exit__(self, *exception: object) -> None:
        with self._file as file:
            for name in self._layouts:
                whole = self._layout(name)
                file[f"{name}/places"], file[f"{name}/offsets"] = whole.places, whole.offsets
            file.attrs["summary"] = json.dumps(self.summary)


class ResultFile(AbstractContextManager["ResultFile"]):
    """An open result file. `batch` is its number of conformations, or None if it is not a batch."""

    def __init__(self, path: Path | str) -> None:
        self._file = file = open_hdf5(path, FORMAT)
        try:
            with reading():
                self._read_header(file)
        except BaseException:
            file.close()
            raise

    def _read_header(self, file: h5py.File) -> None:
        if (version := file.attrs["version"]) != VERSION:
            raise InputError("version", f"the file has version {version}; version {VERSION} can be read")
        self.family = family_from_json(text_attribute(file, "family"))
        self.level = _parsed_level(text_attribute(file, "level"))
        self.summary: dict[str, Any] = json.loads(text_attribute(file, "summary"))
        self.sequence = tuple(file["sequence"][:].astype(str).tolist())
        for name in ("rdm1", "cumulant")[: 1 + self.level.correlated]:
            for array in ("places", "values"):
                if f"{name}/{array}" not in file:
                    raise InputError(f"{name}/{array}", "the file lacks this array")
        distances = file["distances"][:]
        self.batch = len(distances) if distances.ndim == 2 else None
        self._distances = np.atleast_2d(distances)
        self._layouts: dict[str, Layout] = {}

    def __exit__(self, *exception: object) -> None:
        self._file.close()

    def chain(self, row: int = 0) -> Chain:
        return Chain(self.family, self.sequence, self._distances[row])

    def layout(self, name: TensorName) -> Layout:
        if name not in self._layouts:
            with reading():
                self._layouts[name] = Layout(self._file["block_sizes"][:], self._file[f"{name}/places"][:])
        return self._layouts[name]

    def tensor(self, name: TensorName, row: int = 0) -> BlockSparse:
        return BlockSparse(self.layout(name), self._read(name, row, slice(None)))

    def pieces(self, name: TensorName, row: int = 0) -> Iterator[BlockSparse]:
        """The tensor in pieces of some 32 MB. Blocks that start on one building block stay together."""
        layout = self.layout(name)
        firsts = np.unique(layout.places[:, 0], return_index=True)[1]
        cuts = firsts[np.unique(layout.offsets[firsts] // _PIECE, return_index=True)[1]]
        for start, stop in pairwise([*cuts, len(layout.places)]):
            yield self.stored(name, row, start, stop)

    def block(self, name: TensorName, place: Place, row: int = 0) -> Floats:
        """One block, read alone, with its axes in the order of `place`."""
        layout = self.layout(name)
        for number in np.flatnonzero((layout.places == min(images(place))).all(axis=1)).tolist():
            return self.stored(name, row, number, number + 1).block(place)
        return np.zeros(layout.shape(place))

    def result(self, row: int = 0) -> Result:
        cumulant = self.tensor("cumulant", row) if self.level.correlated else None
        return Result(self.chain(row), self.level, self.tensor("rdm1", row), cumulant, self.summary)

    def stored(self, name: TensorName, row: int, start: int, stop: int) -> BlockSparse:
        layout = self.layout(name)
        values = self._read(name, row, slice(layout.offsets[start], layout.offsets[stop]))
        return BlockSparse(Layout(layout.sizes, layout.places[start:stop]), values)

    def _read(self, name: TensorName, row: int, span: slice) -> Floats:
        with reading():
            return np.asarray(self._file[f"{name}/values"][span if self.batch is None else (row, span)])
