"""NumPy's dense and SciPy's sparse files, written piece by piece."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import DTypeLike

from polyrdm.downloads.selection import Selection
from polyrdm.errors import InputError
from polyrdm.sparse import BlockSparse, Layout
from polyrdm.types import Floats, Ints

MAX_DENSE_BYTES = 2**31
"""One matrix of 16,384 orbitals, or one 2-RDM of 128."""


def write_npy(selection: Selection, path: Path) -> None:
    if (size := selection.dense_bytes) > MAX_DENSE_BYTES:
        instead = ["format=npz" if selection.rank == 2 else "format=h5", "one block"]
        instead += ["one row"] * selection.is_batch
        raise InputError(
            "format",
            f"the dense array would take {size / 2**30:.3g} GiB, above the limit of "
            f"{MAX_DENSE_BYTES // 2**30} GiB; ask for {' or '.join(instead)}",
        )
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
    first, stop = _columns(layout)
    indptr = np.concatenate([[0], np.cumsum(np.repeat(stop - first, layout.sizes))])
    indices = (np.tile(np.arange(a, b), size) for a, b, size in zip(first, stop, layout.sizes, strict=True))
    with ZipFile(path, "w") as archive:
        small = {"format": b"csr", "shape": selection.shape, "indptr": indptr}
        for name, value in small.items():
            with archive.open(f"{name}.npy", "w") as member:
                npy.write_array(member, np.asarray(value))
        _write_member(archive, "indices", np.int32, int(indptr[-1]), indices)
        _write_member(archive, "data", float, int(indptr[-1]), _strips(pieces, first, stop))


def _columns(layout: Layout) -> tuple[Ints, Ints]:
    """[building blocks] each: the first column that its rows fill, and one past the last."""
    lowest, highest = np.arange(len(layout.sizes)), np.arange(len(layout.sizes))
    np.minimum.at(lowest, layout.places[:, 1], layout.places[:, 0])
    np.maximum.at(highest, layout.places[:, 0], layout.places[:, 1])
    return layout.starts[lowest], layout.starts[highest + 1]


def _strips(pieces: Iterable[BlockSparse], first: Ints, stop: Ints) -> Iterator[Floats]:
    """For each building block in turn, its rows of a symmetric matrix, from column `first` to `stop`."""
    strips: dict[int, Floats] = {}
    done = 0
    for piece in pieces:
        layout = piece.layout
        for (a, b), (begin, end) in zip(layout.places.tolist(), pairwise(layout.offsets), strict=True):
            yield from (strips.pop(finished) for finished in range(done, a))
            done = a
            block = piece.values[begin:end].reshape(layout.sizes[a], -1)
            for rows, columns, values in ((b, a, block.T), (a, b, block)):
                if rows not in strips:
                    strips[rows] = np.zeros((len(values), stop[rows] - first[rows]))
                left = layout.starts[columns] - first[rows]
                strips[rows][:, left : left + values.shape[1]] = values
    yield from strips.values()


def _write_member(
    archive: ZipFile, name: str, dtype: DTypeLike, size: int, parts: Iterable[np.ndarray]
) -> None:
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": (size,)}
        npy.write_array_header_1_0(member, header)
        for part in parts:
            member.write(np.asarray(part, dtype).tobytes())
