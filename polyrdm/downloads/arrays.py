"""NumPy's dense and SciPy's sparse files, written piece by piece."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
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
    partners = _partners(layout)
    indptr = np.cumsum([0, *np.repeat([layout.sizes[blocks].sum() for blocks in partners], layout.sizes)])
    indices = (
        np.tile(layout.orbitals(blocks).astype(np.int32), size)
        for blocks, size in zip(partners, layout.sizes, strict=True)
    )
    with ZipFile(path, "w") as archive:
        small = {"format": b"csr", "shape": selection.shape, "indptr": indptr}
        for name, value in small.items():
            with archive.open(f"{name}.npy", "w") as member:
                npy.write_array(member, np.asarray(value))
        _write_member(archive, "indices", np.int32, int(indptr[-1]), indices)
        _write_member(archive, "data", float, int(indptr[-1]), _strips(pieces))


def _partners(layout: Layout) -> list[Ints]:
    """For each building block, those with which it shares a stored block, rising."""
    count = len(layout.sizes)
    rows, columns = np.divmod(np.union1d(layout.places @ [count, 1], layout.places @ [1, count]), count)
    return np.split(columns, np.searchsorted(rows, np.arange(1, count)))


def _strips(pieces: Iterable[BlockSparse]) -> Iterator[Floats]:
    """For each building block in turn, its rows of a symmetric matrix. A block waits only for its image."""
    strips: dict[int, list[Floats]] = defaultdict(list)
    for piece in pieces:
        sizes, places = piece.layout.sizes.tolist(), piece.layout.places.tolist()
        for a, row in groupby(zip(places, piece.flat_blocks(), strict=True), lambda pair: pair[0][0]):
            for (_, b), values in row:
                strips[a].append(block := values.reshape(sizes[a], -1))
                strips[b] += [block.T] * (a != b)
            yield np.concatenate(strips.pop(a), axis=1)


def _write_member(
    archive: ZipFile, name: str, dtype: DTypeLike, size: int, parts: Iterable[np.ndarray]
) -> None:
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": (size,)}
        npy.write_array_header_1_0(member, header)
        for part in parts:
            member.write(np.ascontiguousarray(part, dtype).data)
