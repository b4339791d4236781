"""A result file in the formats that other programs read."""

from dataclasses import dataclass
from importlib import import_module
from io import BytesIO
from pathlib import Path

import numpy as np

from polyrdm.downloads import arrays
from polyrdm.downloads.selection import Quantity, Rdm2Part, Selection
from polyrdm.errors import InputError, listed
from polyrdm.files import drafted, format_of
from polyrdm.requests import FileOptions
from polyrdm.result import Result
from polyrdm.result.file import ResultFile, write_result

__all__ = ["FORMATS", "Format", "Quantity", "Rdm2Part", "convert", "convert_small"]

SMALL_BYTES = 2**23


@dataclass(frozen=True)
class Format:
    """`writer` is "module:function" in this package, imported on first use. The result file needs none."""

    media_type: str
    suffix: str
    tensors: tuple[Quantity, ...]
    writer: str | None
    holds_batch: bool = False


FORMATS = {
    "npy": Format("application/octet-stream", ".npy", ("rdm1", "rdm2", "overlap"), "arrays:write_npy", True),
    "npz": Format("application/zip", ".npz", ("rdm1", "overlap"), "arrays:write_npz"),
    "h5": Format("application/x-hdf5", ".h5", ("rdm1", "rdm2"), None, True),
    "molden": Format("chemical/x-molden", ".molden", ("rdm1",), "molden:write"),
    "fchk": Format("chemical/x-gaussian-checkpoint", ".fchk", ("rdm1",), "fchk:write"),
    "cube": Format("chemical/x-gaussian-cube", ".cube", ("rdm1",), "cube:write"),
    "trexio": Format("application/x-hdf5", ".trexio.h5", ("rdm1", "rdm2"), "trexio:write"),
    "csv": Format("text/csv", ".csv", ("rdm1",), "tables:write_frames", True),
    "charges": Format("text/csv", ".charges.csv", ("rdm1",), "tables:write_charges", True),
    "mol2": Format("chemical/x-mol2", ".mol2", ("rdm1",), "mol2:write", True),
    "xyz": Format("chemical/x-xyz", ".xyz", ("rdm1",), "xyz:write", True),
}


def convert(
    result_path: Path,
    tensor: Quantity,
    format: str,
    part: Rdm2Part,
    target_path: Path,
    block: tuple[int, ...] | None = None,
    row: int | None = None,
    options: FileOptions = FileOptions(),  # noqa: B008  It is immutable.
) -> Path:
    """Write `target_path` and return it, or return `result_path` if that is already the file wanted.

    `part` matters to "rdm2" alone. `block` picks one block by its building blocks, and `row` one
    conformation of a batch.
    """
    with ResultFile(result_path) as file:
        selection = Selection(file, tensor, part, block, row, options)
        if (writer := _checked_format(format, selection).writer) is None:
            return result_path
        module, function = writer.split(":")
        try:
            getattr(import_module(f"{__name__}.{module}"), function)(selection, target_path)
        except BaseException:
            target_path.unlink(missing_ok=True)
            raise
    return target_path


def save(result: Result, path: Path, options: FileOptions) -> None:
    format = "h5" if path.suffix.lower() in ("", ".hdf5") else format_of(path)
    with drafted(path) as draft:
        write_result(result, stored := draft.with_name(f"{draft.name}.whole"))
        convert(stored, "rdm1", format, "cumulant", draft, options=options).replace(draft)


def convert_small(
    result_path: Path,
    tensor: Quantity,
    format: str,
    part: Rdm2Part,
    block: tuple[int, ...] | None = None,
    row: int | None = None,
) -> bytes | None:
    """What `convert` would write, if it is an npy of at most `SMALL_BYTES`. Otherwise None."""
    if format != "npy":
        return None
    with ResultFile(result_path) as file:
        selection = Selection(file, tensor, part, block, row)
        if selection.dense_bytes > SMALL_BYTES:
            return None
        stream = BytesIO()
        np.save(stream, arrays.fill(np.zeros(selection.shape), selection))
    return stream.getvalue()


def _checked_format(name: str, selection: Selection) -> Format:
    offered = [name for name, format in FORMATS.items() if selection.tensor in format.tensors]
    if name not in offered:
        raise InputError("format", f"{selection.tensor} does not come in that format; give {listed(offered)}")
    format = FORMATS[name]
    for option in selection.options.model_dump(exclude_defaults=True):
        if name not in (takers := ("mol2", "charges") if option == "equivalent" else ("cube",)):
            raise InputError(option, f"it has no meaning for {name}; leave it out, or give {listed(takers)}")
    if selection.block is not None and name != "npy":
        raise InputError("block", "a single block comes as npy only; give format=npy")
    if selection.row is not None and format.writer is None:
        raise InputError("row", f"{name} holds the whole batch; leave row out, or give format=npy")
    if selection.is_batch and not format.holds_batch:
        raise InputError("format", f"{name} holds one conformation; pick one with row, or give npy or h5")
    return format
