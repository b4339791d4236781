"""The self-describing file that holds a result. docs/method.md has its layout."""

import json
from collections import defaultdict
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
from polyrdm.sparse.factored import Factored, record_offsets
from polyrdm.sparse.packed import Core
from polyrdm.structure import Frames, Structure
from polyrdm.structure.stored import read_residues, write_residues
from polyrdm.types import Floats, Ints

FORMAT = "polyrdm-result"
OF_CHAIN, OF_STRUCTURE, BY_FRAME, FACTORED = 1, 2, 3, 4
"""The versions. The first names a family's blocks, and the second lists atoms. In the third, which does
either, each frame has a group of its own, since a chain that moves stores other blocks in each.
The fourth holds a factored cumulant."""

_STORAGE = (
    "Block k joins the building blocks places[k], with block_sizes orbitals each, and is "
    "values[..., offsets[k]:offsets[k + 1]] in C order. D[qp] = D[pq] and L[qpsr] = L[rspq] = L[srqp] = "
    "L[pqrs] give the blocks that are its images. All other blocks are zero."
)
_FACTORED_STORAGE = (
    " The cumulant has records in place of values. Each holds factors [p, i], [q, j], [r, k] and [s, l], "
    "left [pq, 3], right [3, rs], and kinds[k, 2] scores. The block is the scores times cores/<kinds[k, 0]>, "
    "transposed to pqrs, qpsr, rspq or srqp as kinds[k, 1] is 0 to 3, with the factors applied, plus left "
    "times right. polyrdm.load_result expands it."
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
        self._kinds: dict[str, list[Ints]] = defaultdict(list)
        self._cores: dict[int, Core] = {}
        self._written: dict[tuple[str, int], tuple[int, int]] = {}
        self._file = file = h5py.File(path, "w", locking=False, rdcc_nbytes=0)
        file.attrs.update(format=FORMAT, level=level.model_dump_json(), conventions=_described(level))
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
        array, numbers = (
            ("records", piece.numbers) if isinstance(piece, Factored) else ("values", piece.values)
        )
        self._written[name, row] = count + 1, (stop := start + len(numbers))
        if f"{group}/{array}" not in self._file:
            if self._by_frame:
                self._write_layouts()
            chunks = (*(1 for _ in self._batch), min(max(stop, 1), _CHUNK))
            shapes = {"shape": (*self._batch, 0), "maxshape": (*self._batch, None), "chunks": chunks}
            self._file.create_dataset(
                f"{group}/{array}", dtype=float if array == "values" else "f4", **shapes
            )
        values, layouts = self._file[f"{group}/{array}"], self._layouts.setdefault(group, [])
        if row == 0 or self._by_frame:
            values.resize(stop, axis=len(self._batch))
            layouts.append(Layout(piece.layout.sizes, piece.layout.places))
            if isinstance(piece, Factored):
                self._add_cores(group, piece)
        elif not np.array_equal(piece.layout.places, layouts[count].places):
            raise ValueError(f"row {row} of {name} has another layout than row 0")
        values[(*(row for _ in self._batch), slice(start, stop))] = numbers

    def _add_cores(self, group: str, piece: Factored) -> None:
        self._kinds[group].append(piece.kinds)
        for key in piece.cores.keys() - self._cores.keys():
            self._cores[key] = core = piece.cores[key]
            self._file.create_dataset(f"cores/{key}", data=np.frombuffer(core.data, np.uint8)).attrs[
                "shape"
            ] = core.shape

    def _holds(self, name: TensorName, row: int) -> bool:
        return (name, row) in self._written

    def _tensor(self, name: TensorName, row: int) -> BlockSparse:
        self._write_layouts()
        group = self._file[_group(name, row, self._by_frame)]
        layout = Layout(self._file["block_sizes"][:], group["places"][:])
        if "records" in group:
            return Factored(
                layout, group["kinds"][:], group["records"][row if self._batch else ()], self._cores
            )
        return BlockSparse(layout, group["values"][row if self._batch else ()])

    def _write_layouts(self) -> None:
        """Of the tensors so far, which must be whole."""
        while self._layouts:
            group, pieces = self._layouts.popitem()
            whole = Layout.join(pieces)
            if group in self._kinds:
                kinds = np.concatenate(self._kinds.pop(group))
                self._file[group].update(
                    places=whole.places, offsets=record_offsets(whole, kinds), kinds=kinds
                )
                self._file.attrs.update(
                    version=FACTORED, conventions=_described(self.level, _FACTORED_STORAGE)
                )
            else:
                self._file[group].update(places=whole.places, offsets=whole.offsets)

    def __exit__(self, *exception: object) -> None:
        with self._file as file:
            self._write_layouts()
            file.attrs["summary"] = json.dumps(self.summary)


def _described(level: Level, more: str = "") -> str:
    return json.dumps(conventions(level) | {"storage": _STORAGE + more})


def _group(name: TensorName, row: int, by_frame: bool) -> str:
    return f"frames/{row}/{name}" if by_frame else name


class ResultFile(Hdf5Reader):
    format, newest = FORMAT, FACTORED

    def _read_header(self, file: h5py.File) -> None:
        self.level = _parsed_level(text_attribute(file, "level"))
        self._layouts: dict[TensorName, tuple[str, Layout]] = {}
        self.by_frame = bool(file.attrs["version"] == BY_FRAME or "frames" in file)
        self._cores: dict[int, Core] = {}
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
        return self.stored(name, row, 0, len(self.layout(name, row).places))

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
        whole = self.layout(name, row)
        layout = whole if stop - start == len(whole.places) else Layout(whole.sizes, whole.places[start:stop])
        with reading():
            group = self._file[_group(name, row, self.by_frame)]
            if "records" not in group:
                return BlockSparse(layout, _read(group["values"], row, whole.offsets[[start, stop]]))
            kinds, offsets = group["kinds"][start:stop], group["offsets"][start : stop + 1]
            cores = {key: self._core(key) for key in np.unique(kinds[:, 0]).tolist()}
            return Factored(layout, kinds, _read(group["records"], row, offsets[[0, -1]]), cores)

    def _core(self, key: int) -> Core:
        if key not in self._cores:
            array = self._file[f"cores/{key}"]
            self._cores[key] = Core(tuple(array.attrs["shape"].tolist()), array[:].tobytes())
        return self._cores[key]


def _read(array: h5py.Dataset, row: int, ends: Ints) -> Floats:
    return np.asarray(array[(row, slice(*ends)) if array.ndim == 2 else slice(*ends)])
