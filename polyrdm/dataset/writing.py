"""Writing dataset files, one row at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from pyscf import lib

from polyrdm.chain import Chain
from polyrdm.dataset import schema
from polyrdm.dataset.reading import Dataset
from polyrdm.errors import InputError
from polyrdm.family import Family
from polyrdm.files import drafted
from polyrdm.level import Level
from polyrdm.reference import Reference

_CHUNK_ELEMENTS = 2**12
"""Near one block of a minimal basis's cumulant, since training reads scattered blocks across rows."""
_OPTIONAL = ("homo", "lumo", "fock_tril")


@dataclass(frozen=True)
class _Row:
    """One conformation. `arrays` holds its row of each of the file's arrays, as stored."""

    family: Family | None
    level: Level
    cumulant_range: int | None
    program: str
    sequence: tuple[str, ...]
    arrays: dict[str, np.ndarray]


def write_dataset(path: Path | str, references: Iterable[Reference]) -> None:
    """Write references of one family or of plain structures, and of one level and cumulant range.

    The file appears only when complete.
    """
    _write(Path(path), map(_reference_row, references))


def merge_datasets(path: Path | str, paths: Iterable[Path | str]) -> None:
    """Write the rows of several dataset files, in order, to one."""
    _write(Path(path), (row for source in paths for row in _file_rows(source)))


def _reference_row(reference: Reference) -> _Row:
    structure, fock = reference.structure, reference.fock
    chain = structure if isinstance(structure, Chain) else None
    arrays = {
        "distances" if chain else "positions": structure.geometry,
        "energy": np.array(reference.energy),
        "homo": np.array(reference.homo),
        "lumo": np.array(reference.lumo),
        "rdm1_tril": lib.pack_tril(reference.rdm1),
    }
    if reference.cumulant is not None:
        step = schema.COARSE_STEP if reference.dropped_squares else schema.FINE_STEP
        arrays["cumulant"] = schema.encode_cumulant(reference.cumulant.values, step)
        arrays["cumulant_step"] = np.array(step)
        arrays["dropped_squares"] = np.array(reference.dropped_squares)
    arrays |= {} if chain or fock is None else {"fock_tril": lib.pack_tril(fock)}
    family, sequence = (chain.family, chain.sequence) if chain else (None, tuple(structure.elements))
    return _Row(family, reference.level, reference.cumulant_range, reference.program, sequence, arrays)


def _file_rows(path: Path | str) -> Iterator[_Row]:
    with Dataset(path) as source:
        for part, index in map(source.locate, range(len(source))):
            arrays = {name: part.read(name, index) for name in part.arrays}
            yield _Row(
                source.family, source.level, source.cumulant_range, source.program, part.sequence, arrays
            )


def _write(path: Path, rows: Iterable[_Row]) -> None:
    with drafted(path) as draft, h5py.File(draft, "w", locking=False) as file:
        _fill(file, rows)


def _fill(file: h5py.File, rows: Iterable[_Row]) -> None:
    header: dict[str, object] = {}
    parts: dict[tuple[str, ...], h5py.Group] = {}
    programs: dict[str, None] = {}
    for number, row in enumerate(rows):
        if not header:
            header = {
                "family": row.family,
                "level": _anywhere(row.level),
                "cumulant_range": row.cumulant_range,
            }
            file.attrs.update({"family": row.family.model_dump_json()} if row.family else {})
            file.attrs.update(level=row.level.model_dump_json())
            file.attrs.update({} if row.cumulant_range is None else {"cumulant_range": row.cumulant_range})
        for field, value in header.items():
            if (_anywhere(row.level) if field == "level" else getattr(row, field)) != value:
                raise InputError(
                    field, f"row {number} has another {field} than row 0; a dataset has only one"
                )
        if row.sequence not in parts:
            parts[row.sequence] = _new_part(file, len(parts), row)
        _append(parts[row.sequence], row.arrays | {"rows": np.array(number)})
        programs |= dict.fromkeys(row.program.split("; "))
    if not parts:
        raise InputError("conformations", "there are none; a dataset needs at least one")

    version = schema.ONE_SEQUENCE if len(parts) == 1 else schema.SEVERAL_SEQUENCES
    version = version if header["family"] else schema.STRUCTURES
    file.attrs.update(format=schema.FORMAT, version=version, program="; ".join(programs))
    if version == schema.ONE_SEQUENCE:
        for name in set(file["parts/0"]) - {"rows"}:
            file[name] = file["parts/0"][name]
        del file["parts"]


def _anywhere(level: Level) -> Level:
    """Whether a level needs a core potential depends on the molecule."""
    return level.model_copy(update={"ecp": None})


def _new_part(file: h5py.File, number: int, row: _Row) -> h5py.Group:
    group = file.create_group(f"parts/{number}")
    group["sequence" if row.family else "elements"] = np.array(row.sequence, dtype=h5py.string_dtype())
    for name, value in (row.arrays | {"rows": np.array(0)}).items():
        group[name] = _new_array(group, name, value)
    return group


def _new_array(group: h5py.Group, name: str, row: np.ndarray) -> h5py.Dataset:
    """An empty array for rows like this one, not yet linked into the group."""
    large = name in ("rdm1_tril", "fock_tril", "cumulant")
    return group.create_dataset(
        None,
        shape=(0, *row.shape),
        maxshape=(None, *row.shape),
        dtype=float if row.dtype.kind == "f" else row.dtype,
        chunks=(1, min(row.size, _CHUNK_ELEMENTS)) if large else (64, *row.shape),
        # Either filter has a checksum, by which damage is noticed on reading.
        **({"shuffle": True, "compression": 1} if large else {"fletcher32": True}),
    )


def _append(group: h5py.Group, arrays: dict[str, np.ndarray]) -> None:
    for name in _OPTIONAL:
        if name in group and name not in arrays:
            del group[name]
    if "cumulant" in group and arrays["cumulant"].itemsize > group["cumulant"].dtype.itemsize:
        wider = _new_array(group, "cumulant", arrays["cumulant"])
        for row in group["cumulant"]:
            _extend(wider, row)
        del group["cumulant"]
        group["cumulant"] = wider
    for name in arrays.keys() & set(group):
        _extend(group[name], arrays[name])


def _extend(array: h5py.Dataset, row: np.ndarray) -> None:
    array.resize(len(array) + 1, axis=0)
    array[-1] = row
