"""Reading a dataset file. Opening checks its header; matrices are read only when asked for."""

from collections.abc import Sequence
from functools import cached_property
from math import prod

import h5py
import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError
from pyscf import lib

from polyrdm.chain import Chain, as_chain, checked_sequence
from polyrdm.dataset import schema
from polyrdm.dataset.checks import verify
from polyrdm.errors import InputError
from polyrdm.family import Family
from polyrdm.hdf5 import Hdf5Reader, checked_array, reading, text_attribute
from polyrdm.level import Level, StoredLevel
from polyrdm.level.molecule import block_sizes
from polyrdm.sparse import BlockSparse, Layout, Place, images
from polyrdm.structure import Structure
from polyrdm.structure.elements import ELEMENTS
from polyrdm.types import Floats, Ints, Progress, Spec, no_progress

ALL = slice(None)
_FAMILY, _LEVEL = TypeAdapter(Family), TypeAdapter[Level](StoredLevel)


def _names(group: h5py.Group, name: str) -> list[str]:
    """Read a few at a time: every entry of a small file could refer to one huge string."""
    array = checked_array(group, name, "OS", (range(1 + (name == "sequence"), schema.MAX_ORBITALS + 1),))
    names: list[str] = []
    for start in range(0, len(array), 8):
        names += array.asstr()[start : start + 8].tolist()
        if max(map(len, names[start:])) > 100:
            raise InputError(name, "it holds a text too long to be a name")
    return names


class Part:
    """The k rows of a dataset that share one sequence: of a family's blocks, or else of elements.

    `rows` [k] are their numbers in the dataset. `geometries` are in ångström: distances [k, blocks - 1], or
    positions [k, atoms, xyz]. `energies` is [k] in hartree, and `sizes` is the orbitals of each block. A
    `rows` argument counts within the part.
    """

    def __init__(
        self, group: h5py.Group, family: Family | None, level: Level, cumulant_range: int | None
    ) -> None:
        self._family, name = family, "distances" if family else "positions"
        self.sequence = (
            checked_sequence(family, _names(group, "sequence"))
            if family
            else tuple(_names(group, "elements"))
        )
        if not family and (unknown := set(self.sequence) - set(ELEMENTS)):
            raise InputError("elements", f"{min(unknown)[:10]!r} is not an element")
        shape = (len(self.sequence) - 1,) if family else (len(self.sequence), 3)
        blank = self.at(np.zeros(shape))
        self.sizes = block_sizes(blank, level.covering(blank.species))
        if (m := int(self.sizes.sum())) > schema.MAX_ORBITALS:
            raise InputError("sequence", f"{m} orbitals exceed a dataset's limit of {schema.MAX_ORBITALS}")

        most = min(schema.MAX_ROWS, schema.MAX_DISTANCES // prod(shape))
        count = len(geometries := checked_array(group, name, "f", (range(1, most + 1), *shape)))
        shapes = {name: shape, "energy": (), "rdm1_tril": (m * (m + 1) // 2,)}
        shapes |= {name: () for name in ("homo", "lumo") if name in group}
        shapes |= {"fock_tril": shapes["rdm1_tril"]} if "fock_tril" in group and not family else {}
        shapes |= {"dropped_squares": (), "cumulant_step": ()} if level.correlated else {}
        self.arrays = {
            name: checked_array(group, name, "f", (count, *shape)) for name, shape in shapes.items()
        }
        self._reach = cumulant_range
        if level.correlated:
            self.arrays["cumulant"] = self._checked_cumulant(group, count)
            self._steps = self._finite("cumulant_step")

        several = group.name != "/"
        self.rows: Ints = (
            checked_array(group, "rows", "iu", (count,))[:].astype(np.intp) if several else np.arange(count)
        )
        self.geometries = (
            blank.positive(geometries[:], self.field) if isinstance(blank, Chain) else self._finite(name)
        )
        self.structure = self.at(self.geometries[0])
        self.energies = self._finite("energy")
        self.dropped_squares = self._finite("dropped_squares") if level.correlated else np.zeros(count)

    def __len__(self) -> int:
        return len(self.rows)

    def at(self, geometry: Floats) -> Structure:
        return (
            Chain(self._family, self.sequence, geometry)
            if self._family
            else Structure(self.sequence, geometry)
        )

    def field(self, row: int, column: int) -> str:
        return f"distances[{self.rows[row]}][{column}]"

    @cached_property
    def cumulant_layout(self) -> Layout:
        return Layout.band(self.sizes, 4, self._reach)

    def read(self, name: str, index: int | slice | tuple[int | slice, slice]) -> np.ndarray:
        """Part of an array, as stored."""
        with reading(name):
            return np.asarray(self.arrays[name][index])

    def rdm1_tril(self, rows: slice = ALL) -> NDArray[np.floating]:
        """[rows, m(m + 1)/2]: the lower triangles of D by rows, in the stored float type."""
        return self.read("rdm1_tril", rows)

    def cumulant(self, row: int) -> BlockSparse:
        values = schema.decode_cumulant(self.read("cumulant", row), self._steps[row])
        return BlockSparse(self.cumulant_layout, values)

    def cumulant_blocks(self, places: Sequence[Place], rows: slice = ALL) -> list[Floats]:
        """For each place, [rows, elements]: its block in C order, zero beyond the stored range.

        Only these blocks are read.
        """
        return [self._cumulant_block(tuple(place), rows) for place in places]

    def _cumulant_block(self, place: Place, rows: slice) -> Floats:
        layout, stored = self.cumulant_layout, min(images(place))
        count, size = len(self.rows[rows]), int(np.prod(layout.shape(place)))
        if (number := layout.index.get(stored)) is None:
            return np.zeros((count, size))
        codes = self.read("cumulant", (rows, slice(*layout.offsets[number : number + 2])))
        blocks = schema.decode_cumulant(codes, self._steps[rows, None]).reshape(count, *layout.shape(stored))
        return blocks.transpose(0, *(axis + 1 for axis in images(stored)[place])).reshape(count, size)

    def _checked_cumulant(self, group: h5py.Group, count: int) -> h5py.Dataset:
        # The places are bounded first, because listing those of a long chain would exhaust memory.
        blocks = len(self.sizes)
        span = blocks if self._reach is None else min(self._reach + 1, blocks)
        if blocks * span**3 > 2**21 or self.cumulant_layout.offsets[-1] > schema.MAX_CUMULANT_ELEMENTS:
            raise InputError("cumulant_range", "the cumulant is too large for a dataset; use a shorter range")
        array = checked_array(group, "cumulant", "u", (count, int(self.cumulant_layout.offsets[-1])))
        if array.dtype not in (np.uint32, np.uint64):
            raise InputError("cumulant", f"it holds {array.dtype.str}; it should hold uint32 or uint64")
        return array

    def _finite(self, name: str) -> Floats:
        values = self.read(name, ALL).astype(float)
        for place in np.argwhere(~np.isfinite(values)):
            raise InputError(f"{name}[{place[0]}]", f"{values[tuple(place)]} is not a finite number")
        return values


class Dataset(Hdf5Reader):
    """An open dataset file."""

    format, newest = schema.FORMAT, schema.STRUCTURES

    def __len__(self) -> int:
        return len(self._order)

    @cached_property
    def energies(self) -> Floats:
        """[rows] in hartree."""
        return np.concatenate([part.energies for part in self.parts])[self._order]

    @cached_property
    def dropped_squares(self) -> Floats:
        """[rows]: the sum of squares of the dense cumulant's elements beyond `cumulant_range`."""
        return np.concatenate([part.dropped_squares for part in self.parts])[self._order]

    def locate(self, row: int) -> tuple[Part, int]:
        """The part that holds a row, and the row's number within it."""
        position = int(self._order[row])
        number = int(np.searchsorted(self._starts, position, side="right")) - 1
        return self.parts[number], position - int(self._starts[number])

    def structure(self, row: int) -> Structure:
        part, index = self.locate(row)
        return part.at(part.geometries[index])

    def chain(self, row: int) -> Chain:
        return as_chain(self.structure(row), "dataset")

    def rdm1(self, row: int) -> Floats:
        """D, [m, m] in the atomic-orbital basis."""
        part, index = self.locate(row)
        return np.asarray(lib.unpack_tril(part.read("rdm1_tril", index).astype(float)))

    def fock(self, row: int) -> Floats | None:
        """F, [m, m] in hartree, if the file holds it."""
        part, index = self.locate(row)
        return (
            lib.unpack_tril(part.read("fock_tril", index).astype(float))
            if "fock_tril" in part.arrays
            else None
        )

    @property
    def reading_bytes(self) -> int:
        """The memory needed to work on one row at a time."""
        cumulants = (
            int(part.cumulant_layout.offsets[-1]) if self.level.correlated else 0 for part in self.parts
        )
        return 64 * max(int(part.sizes.sum()) for part in self.parts) ** 2 + 24 * max(cumulants)

    def cumulant(self, row: int) -> BlockSparse | None:
        """None unless the level is correlated."""
        if not self.level.correlated:
            return None
        part, index = self.locate(row)
        return part.cumulant(index)

    def verify(self, progress: Progress = no_progress, recompute_energy: bool = False) -> None:
        """Check every row against its geometry, and the dataset against its level.

        `recompute_energy` holds an energy to the precision of polyrdm's own, however long that takes.
        """
        verify(self, progress, recompute_energy)

    def _read_header(self, file: h5py.File) -> None:
        version = file.attrs["version"]
        self.family = None if version == schema.STRUCTURES else self._json_attribute("family", _FAMILY)
        self.level = self._json_attribute("level", _LEVEL)
        self.program = "".join(filter(str.isprintable, text_attribute(file, "program")[:500]))
        self.cumulant_range = self._count_attribute("cumulant_range") if self.level.correlated else None

        if version != schema.ONE_SEQUENCE and not (
            isinstance(file.get("parts"), h5py.Group) and len(file["parts"])
        ):
            raise InputError(
                "parts", f"a file of version {version} needs this group, with a group for each sequence"
            )
        groups = [file] if version == schema.ONE_SEQUENCE else file["parts"].values()
        self.parts: list[Part] = []
        for group in groups:
            if not isinstance(group, h5py.Group):
                raise InputError("parts", "it should hold one group for each sequence, and nothing else")
            self.parts.append(Part(group, self.family, self.level, self.cumulant_range))
            if sum(part.geometries.size for part in self.parts) > schema.MAX_DISTANCES:
                raise InputError("distances", f"there are more than the limit of {schema.MAX_DISTANCES}")
        self.level = self.level.covering(frozenset().union(*(part.structure.species for part in self.parts)))
        self.parts.sort(key=lambda part: int(part.rows[0]))
        rows = np.concatenate([part.rows for part in self.parts])
        self._order = np.argsort(rows)
        self._starts = np.cumsum([0, *map(len, self.parts)])
        if not np.array_equal(rows[self._order], np.arange(len(rows))):
            raise InputError("rows", f"the parts should number their rows 0 to {len(rows) - 1}, once each")

    def _count_attribute(self, name: str) -> int | None:
        value = self._file.attrs.get(name)
        if value is not None and not (isinstance(value, np.integer) and value >= 0):
            raise InputError(name, "this attribute should be a whole number, zero or more")
        return None if value is None else int(value)

    def _json_attribute[S: Spec](self, name: str, kind: TypeAdapter[S]) -> S:
        try:
            return kind.validate_json(text_attribute(self._file, name))
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(".".join(map(str, (name, *first["loc"])))[:200], first["msg"]) from None
