"""The self-describing file that holds a result. docs/method.md has its layout."""

import json
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args

import h5py
import numpy as np
from pydantic import TypeAdapter

from polyrdm.chain import Chain
from polyrdm.errors import InputError
from polyrdm.family import family_from_json
from polyrdm.hdf5 import Hdf5Reader, reading, text_attribute
from polyrdm.level import Level, StoredLevel
from polyrdm.level.molecule import block_sizes, orbital_labels
from polyrdm.result import Result, Sink, TensorName, conventions
from polyrdm.sparse import BlockSparse, Layout, Place, images
from polyrdm.structure import Frames, Structure
from polyrdm.structure.stored import read_residues, write_residues
from polyrdm.types import Floats

FORMAT = "polyrdm-result"
OF_CHAIN, OF_STRUCTURE, BY_FRAME = 1, 2, 3
"""The versions. The first names a family's blocks, and the second lists atoms. In the third, which does
either, each frame has a group of its own, since a chain that moves stores other blocks in each."""

_STORAGE = (
    "Block k joins the building blocks places[k], with block_sizes orbitals each, and is "
    "values[..., offsets[k]:offsets[k + 1]] in C order. D[qp] = D[pq] and L[qpsr] = L[rspq] = L[srqp] = "
    "L[pqrs] give the blocks that are its images. All other blocks are zero."
)
_CHUNK = 2**14
_PIECE = 2**22
_parsed_level = lru_cache(TypeAdapter[Level](StoredLevel).validate_json)


def write_result(result: Result, path: Path) -> None:
    with FileSink(Frames.of(result.structure), result.level, path) as sink:
        for name in get_args(TensorName):
            if (tensor := getattr(result, name)) is not None:
                sink.append(name, tensor)
        sink.summary = result.summary


class FileSink(Sink):
    """Holds no more than a piece in memory. Rows come in order.

    Unless they are stored `by_frame`, all have the layout of the first.
    """

    def __init__(self, frames: Frames, level: Level, path: Path, by_frame: bool = False) -> None:
        super().__init__(frames, level)
        self._by_frame = by_frame and frames.is_batch
        self._batch = (len(frames),) if frames.is_batch and not by_frame else ()
        self._layouts: dict[str, list[Layout]] = {}
        self._written: dict[tuple[str, int], tuple[int, int]] = {}
        self._file = file = h5py.File(path, "w", locking=False, rdcc_nbytes=0)
        described = json.dumps(conventions(level) | {"storage": _STORAGE})
        file.attrs.update(format=FORMAT, level=level.model_dump_json(), conventions=described)
        structure, geometry = frames.structure, frames.geometries[() if frames.is_batch else 0]
        if isinstance(structure, Chain):
            file.attrs.update(version=OF_CHAIN, family=structure.family.model_dump_json())
            file.update(sequence=np.array(structure.sequence, "S"), distances=geometry)
        else:
            file.attrs.update(version=OF_STRUCTURE)
            file.update(elements=np.array(structure.elements, "S"), positions=geometry)
            write_residues(file, structure.residues)
        if self._by_frame:
            file.attrs["version"] = BY_FRAME
        file["block_sizes"] = block_sizes(structure, level)
        file["orbital_labels"] = np.array(orbital_labels(structure, level), "S")

    def append(self, name: TensorName, piece: BlockSparse, row: int = 0) -> None:
        group = _group(name, row, self._by_frame)
        count, start = self._written.get((name, row), (0, 0))
        self._written[name, row] = count + 1, (stop := start + len(piece.values))
        if f"{group}/values" not in self._file:
            if self._by_frame:
                self._write_layouts()
            chunks = (*(1 for _ in self._batch), min(max(stop, 1), _CHUNK))
            shapes = {"shape": (*self._batch, 0), "maxshape": (*self._batch, None), "chunks": chunks}
            self._file.create_dataset(f"{group}/values", dtype=float, **shapes)
        values, layouts = self._file[f"{group}/values"], self._layouts.setdefault(group, [])
        if row == 0 or self._by_frame:
            values.resize(stop, axis=len(self._batch))
            layouts.append(Layout(piece.layout.sizes, piece.layout.places))
        elif not np.array_equal(piece.layout.places, layouts[count].places):
            raise ValueError(f"row {row} of {name} has another layout than row 0")
        values[(*(row for _ in self._batch), slice(start, stop))] = piece.values

    def _holds(self, name: TensorName, row: int) -> bool:
        return (name, row) in self._written

    def _tensor(self, name: TensorName, row: int) -> BlockSparse:
        self._write_layouts()
        group = self._file[_group(name, row, self._by_frame)]
        layout = Layout(self._file["block_sizes"][:], group["places"][:])
        return BlockSparse(layout, group["values"][row if self._batch else ()])

    def _write_layouts(self) -> None:
        """Of the tensors so far, which must be whole."""
        while self._layouts:
            group, pieces = self._layouts.popitem()
            whole = Layout.join(pieces)
            self._file[group].update(places=whole.places, offsets=whole.offsets)

    def __exit__(self, *exception: object) -> None:
        with self._file as file:
            self._write_layouts()
            file.attrs["summary"] = json.dumps(self.summary)


def _group(name: TensorName, row: int, by_frame: bool) -> str:
    return f"frames/{row}/{name}" if by_frame else name


class ResultFile(Hdf5Reader):
    format, newest = FORMAT, BY_FRAME

    def _read_header(self, file: h5py.File) -> None:
        self.level = _parsed_level(text_attribute(file, "level"))
        self._layouts: dict[TensorName, tuple[str, Layout]] = {}
        self.by_frame = bool(file.attrs["version"] == BY_FRAME)
        if "family" in file.attrs:
            family, geometry = family_from_json(text_attribute(file, "family")), file["distances"][:]
            sequence, is_batch = tuple(file["sequence"][:].astype(str).tolist()), geometry.ndim == 2
            first: Structure = Chain(family, sequence, geometry[0] if is_batch else geometry)
        else:
            geometry = file["positions"][:]
            is_batch = geometry.ndim == 3
            elements = file["elements"][:].astype(str).tolist()
            first = Structure(elements, geometry[0] if is_batch else geometry, None, read_residues(file))
        self.frames = Frames.of(first, geometry if is_batch else None)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """That of a large batch takes longer to read than its matrices."""
        with reading():
            return dict(json.loads(text_attribute(self._file, "summary")))

    def layout(self, name: TensorName, row: int = 0) -> Layout:
        group = _group(name, row, self.by_frame)
        if self.by_frame and not self.holds(name, row):
            raise InputError(
                "row", f"it has no matrix for row {row}, which was refused or not asked to be kept"
            )
        if name not in self._layouts or self._layouts[name][0] != group:
            with reading():
                sizes, places = self._file["block_sizes"][:], self._file[f"{group}/places"][:]
            self._layouts[name] = group, Layout(sizes, places)
        return self._layouts[name][1]

    def tensor(self, name: TensorName, row: int = 0) -> BlockSparse:
        return BlockSparse(self.layout(name, row), self._read(name, row, slice(None)))

    def pieces(self, name: TensorName, row: int = 0) -> Iterator[BlockSparse]:
        """The tensor in pieces of some 32 MB. Blocks that start on one building block stay together."""
        layout = self.layout(name, row)
        firsts = np.unique(layout.places[:, 0], return_index=True)[1]
        cuts = firsts[np.unique(layout.offsets[firsts] // _PIECE, return_index=True)[1]]
        for start, stop in pairwise([*cuts, len(layout.places)]):
            yield self.stored(name, row, start, stop)

    def block(self, name: TensorName, place: Place, row: int = 0) -> Floats:
        """One block, read alone, with its axes in the order of `place`."""
        layout = self.layout(name, row)
        for number in np.flatnonzero((layout.places == min(images(place))).all(axis=1)).tolist():
            return self.stored(name, row, number, number + 1).block(place)
        return np.zeros(layout.shape(place))

    def result(self, row: int = 0) -> Result:
        (row,) = self.frames.rows(row)
        cumulant = self.tensor("cumulant", row) if self.level.correlated else None
        return Result(
            self.frames[row], self.level, self.tensor("rdm1", row), cumulant, self.summary, self.fock(row)
        )

    def fock(self, row: int) -> BlockSparse | None:
        return self.tensor("fock", row) if self.holds("fock", row) else None

    def holds(self, name: TensorName, row: int) -> bool:
        return _group(name, row, self.by_frame) in self._file

    def stored(self, name: TensorName, row: int, start: int, stop: int) -> BlockSparse:
        layout = self.layout(name, row)
        values = self._read(name, row, slice(layout.offsets[start], layout.offsets[stop]))
        return BlockSparse(Layout(layout.sizes, layout.places[start:stop]), values)

    def _read(self, name: TensorName, row: int, span: slice) -> Floats:
        with reading():
            values = self._file[f"{_group(name, row, self.by_frame)}/values"]
            return np.asarray(values[(row, span) if values.ndim == 2 else span])
