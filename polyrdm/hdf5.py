"""Opening HDF5 files that someone else may have written."""

import errno
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from math import prod
from pathlib import Path
from typing import ClassVar, Self

import h5py
import numpy as np
from h5py import h5z

from polyrdm.errors import InputError

MAX_OBJECTS = 100_000
MAX_CHUNK_BYTES = 2**30
MAX_ITEM_BYTES = 4096
_CHUNK_CACHE_BYTES = 2**25
_OF_DAMAGE = (0, errno.EINVAL, errno.EOVERFLOW, errno.EFBIG, errno.EISDIR)
"""No number, or that of a read from an absurd address."""
_NO_LOCKS = (errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOSYS, 524)
"""The last is the kernel's own ENOTSUPP, which parallel file systems let out."""
# Any other filter makes HDF5 search the disk for a plug-in.
_FILTERS = {
    h5z.FILTER_DEFLATE,
    h5z.FILTER_SHUFFLE,
    h5z.FILTER_FLETCHER32,
    h5z.FILTER_LZF,
    h5z.FILTER_SCALEOFFSET,
}


@contextmanager
def reading(field: str = "file") -> Iterator[None]:
    """Report whatever h5py raises on a damaged file as bad input, without its text, which may hold a path.

    A fault of the disk stays an `OSError`.
    """
    try:
        yield
    except InputError:
        raise
    except (OSError, RuntimeError, LookupError, TypeError, ValueError, ArithmeticError) as error:
        if (code := _errno(error)) not in _OF_DAMAGE:
            raise OSError(code, os.strerror(code)) from error
        raise InputError(field, "it is damaged, cut short or not HDF5; use an intact copy") from error


def _errno(error: Exception) -> int:
    """h5py leaves it in the message of most of its exceptions."""
    quoted = re.search(r"errno = (\d+)", str(error))
    return int(quoted[1]) if quoted else getattr(error, "errno", None) or 0


def read_only(path: Path | str) -> h5py.File:
    """Under HDF5's lock, which any other handle in this process must agree with, if the disk has locks."""
    opened = partial(h5py.File, path, "r", rdcc_nbytes=_CHUNK_CACHE_BYTES, rdcc_nslots=10_007)
    try:
        return opened()
    except OSError as error:
        if _errno(error) not in _NO_LOCKS:
            raise
    return opened(locking=False)


def open_hdf5(path: Path | str, kind: str, newest: int | None, field: str = "file") -> h5py.File:
    """Open for reading a file whose `format` attribute is `kind`, if all of its data lies inside it.

    `newest` is the latest version that can be read, or None if the format has no versions.
    """
    Path(path).stat()  # A missing file is not a damaged one.
    with reading(field):
        file = read_only(path)
        try:
            if text_attribute(file, "format", field) != kind:
                raise InputError(field, f"its format attribute is not {kind!r}; give a file of that format")
            if (
                not isinstance(
                    version := file.attrs.get("version", None if newest else np.int8(1)), np.integer
                )
                or version < 1
            ):
                raise InputError("version", "the file lacks this attribute, a whole number from 1")
            if newest and version > newest:
                raise InputError(
                    "version",
                    f"the file has version {version}, of a newer release; this one reads up to {newest}. "
                    "Upgrade polyrdm",
                )
            _check_contents(file, field)
        except BaseException:
            file.close()
            raise
    return file


class Hdf5Reader(ABC):
    """An open file, which may come from anyone. Its faults are raised as `InputError`."""

    format: ClassVar[str]
    newest: ClassVar[int]

    def __init__(self, path: Path | str) -> None:
        self._file = open_hdf5(path, self.format, self.newest)
        try:
            with reading():
                self._read_header(self._file)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @abstractmethod
    def _read_header(self, file: h5py.File) -> None: ...


def text_attribute(group: h5py.Group, name: str, field: str = "file") -> str:
    value = group.attrs.get(name)
    if not isinstance(value, str | bytes):
        raise InputError(field, f"it lacks the text attribute {name!r}")
    return value.decode() if isinstance(value, bytes) else value.encode().decode()


def checked_array(group: h5py.Group, name: str, kinds: str, shape: tuple[int | range, ...]) -> h5py.Dataset:
    """The unread array, if it is fully written, of one of NumPy's `kinds`, and each length is as allowed."""
    field = f"{group.name}/{name}".lstrip("/")
    array = group.get(name)
    if not isinstance(array, h5py.Dataset):
        raise InputError(field, "the file lacks this array")
    if array.dtype.kind not in kinds or (
        array.dtype.kind == "O" and not h5py.check_string_dtype(array.dtype)
    ):
        wanted = {"f": "floating-point numbers", "O": "strings"}.get(kinds[0], "integers")
        raise InputError(field, f"it holds {array.dtype.name}; it should hold {wanted}")
    allowed = [range(size, size + 1) if isinstance(size, int) else size for size in shape]
    if array.ndim != len(shape) or any(
        size not in sizes for size, sizes in zip(array.shape, allowed, strict=True)
    ):
        wanted = ", ".join(f"{size[0]} to {size[-1]}" if len(size) > 1 else str(size[0]) for size in allowed)
        raise InputError(field, f"its shape is {list(array.shape or ())}; it should be [{wanted}]")
    if array.id.get_space_status() != h5py.h5d.SPACE_STATUS_ALLOCATED:
        raise InputError(field, "its shape declares more than the file holds; write every element")
    return array


def _check_contents(file: h5py.File, field: str) -> None:
    links: list[tuple[bytes, int]] = []

    def collect(name: bytes, link: h5py.h5l.LinkInfo) -> bool | None:
        links.append((name, link.type))
        return len(links) > MAX_OBJECTS or None

    file.id.links.visit(collect, info=True)
    if len(links) > MAX_OBJECTS:
        raise InputError(field, f"it has more than the limit of {MAX_OBJECTS} arrays and groups")
    for name, link_type in links:
        if fault := "is a link" if link_type != h5py.h5l.TYPE_HARD else _fault(file[name]):
            label = name.decode(errors="replace")[:100]
            raise InputError(field, f"{label!r} {fault}; store plain arrays, compressed with gzip if at all")


def _fault(item: h5py.HLObject) -> str | None:
    if not isinstance(item, h5py.Dataset):
        return None
    if item.is_virtual or item.external:
        return "points at another file"
    storage = item.id.get_create_plist()
    if any(storage.get_filter(number)[0] not in _FILTERS for number in range(storage.get_nfilters())):
        return "needs a compression plug-in"
    if (
        item.dtype.itemsize > MAX_ITEM_BYTES
        or prod(item.chunks or ()) * item.dtype.itemsize > MAX_CHUNK_BYTES
    ):
        return "has elements or chunks too large to read"
    return None
