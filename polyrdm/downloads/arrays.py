"""NumPy's dense and SciPy's sparse files, written piece by piece."""

import mmap
from collections.abc import Iterable, Iterator
from math import prod
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike

from polyrdm.downloads.selection import Selection
from polyrdm.sparse import BlockSparse
from polyrdm.types import Floats, Ints


def write_npy(selection: Selection, path: Path) -> None:
    fill(npy.open_memmap(path, "w+", float, selection.shape), selection)


def fill(zeros: Floats, selection: Selection) -> Floats:
    """Write the selection into an array of its shape."""
    file, place = selection.file, selection.block
    full = selection.tensor == "rdm2" and selection.part == "full"
    for row, out in zip(selection.rows, zeros if selection.is_batch else [zeros], strict=True):
        if place is None:
            for piece in selection.pieces(row)[1]:
                piece.dense(np.asarray(out))
            if full:
                add_disconnected(out, *[file.tensor("rdm1", row).dense()] * 4)
        else:
            out[...] = selection.read_block(place, row)
            if full:
                a, b, c, d = place
                pairs = ((a, b), (c, d), (a, d), (c, b))
                add_disconnected(out, *(file.block("rdm1", pair, row) for pair in pairs))
    return zeros


def add_disconnected(cumulant: Floats, pq: Floats, rs: Floats, ps: Floats, rq: Floats) -> None:
    """Turn L[pqrs] into G[pqrs] = L[pqrs] + D[pq] D[rs] - D[ps] D[rq] / 2, given those four parts of D."""
    for p, out in enumerate(cumulant):
        out += pq[p, :, None, None] * rs - rq.T[:, :, None] * (ps[p] / 2)


def write_npz(selection: Selection, path: Path) -> None:
    """A CSR matrix with both triangles, as `scipy.sparse.save_npz` lays it out."""
    layout, pieces = selection.pieces(selection.rows[0])
    count = len(layout.sizes)
    codes = np.sort(
        np.append(layout.places @ [count, 1], layout.places[layout.copies > 1] @ [1, count])
    ).astype(int)
    partners, firsts = codes % count, np.searchsorted(codes, count * np.arange(count + 1))
    before = np.append(0, layout.sizes[partners].cumsum())
    rows = _Rows(
        codes, before, before[firsts], np.append(0, (np.diff(before[firsts]) * layout.sizes).cumsum())
    )
    indptr = np.append(0, np.diff(rows.widths_before).repeat(layout.sizes).cumsum())
    indices = (
        np.tile(layout.orbitals(blocks).astype(np.int32), size)
        for blocks, size in zip(np.split(partners, firsts[1:-1]), layout.sizes, strict=True)
    )
    with ZipFile(path, "w") as archive:
        small = {"format": b"csr", "shape": selection.shape, "indptr": indptr}
        for name, value in small.items():
            with archive.open(f"{name}.npy", "w") as member:
                npy.write_array(member, np.asarray(value))
        _write_member(archive, "indices", np.int32, int(indptr[-1]), indices)
        _write_member(archive, "data", float, int(indptr[-1]), _data(rows, pieces))


class _Rows(NamedTuple):
    """The blocks of both triangles, row by row: their `codes`, and the columns that come `before` each.

    For each row of blocks, `widths_before` counts those columns, and `starts` the elements.
    """

    codes: Ints
    before: Ints
    widths_before: Ints
    starts: Ints


def _data(rows: _Rows, pieces: Iterable[BlockSparse]) -> Iterator[Floats]:
    """The elements row by row. Memory is taken only between the rows that are done and their last partner."""
    memory, done, widths = (
        mmap.mmap(-1, 8 * int(rows.starts[-1]), mmap.MAP_PRIVATE),
        0,
        np.diff(rows.widths_before),
    )
    data = np.frombuffer(memory)
    for piece in pieces:
        layout = piece.layout
        for shape, offsets, corners in layout.alike:
            blocks = sliding_window_view(piece.values, prod(shape))[offsets].reshape(-1, *shape)
            first, second = np.searchsorted(layout.starts, corners)
            for a, b, values in ((second, first, blocks.mT), (first, second, blocks)):
                left = rows.before[np.searchsorted(rows.codes, a * len(widths) + b)] - rows.widths_before[a]
                places = (rows.starts[a] + left)[:, None] + widths[a, None] * np.arange(values.shape[1])
                sliding_window_view(data, values.shape[2], writeable=True)[places] = values
        yield data[done : (done := int(rows.starts[layout.places[-1, 0] + 1]))]
        memory.madvise(mmap.MADV_DONTNEED, 0, 8 * done // mmap.PAGESIZE * mmap.PAGESIZE)


def _write_member(
    archive: ZipFile, name: str, dtype: DTypeLike, size: int, parts: Iterable[np.ndarray]
) -> None:
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": (size,)}
        npy.write_array_header_1_0(member, header)
        for part in parts:
            member.write(np.ascontiguousarray(part, dtype).data)
