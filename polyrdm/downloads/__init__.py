"""A result file in the formats that other programs read."""

from importlib import import_module
from io import BytesIO
from pathlib import Path

import numpy as np

from polyrdm.downloads import arrays
from polyrdm.downloads.selection import Selection
from polyrdm.errors import InputError, listed
from polyrdm.files import drafted
from polyrdm.formats import FORMATS, Format, Quantity, Rdm2Part, format_of
from polyrdm.requests import FileOptions
from polyrdm.result import Result
from polyrdm.result.file import ResultFile, write_result

__all__ = ["convert", "convert_small"]

SMALL_BYTES = 2**23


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
