"""A result file in the formats that other programs read."""

from importlib import import_module
from io import BytesIO
from pathlib import Path

import numpy as np

from polyrdm.downloads import arrays
from polyrdm.downloads.limits import output_cost
from polyrdm.downloads.selection import Selection
from polyrdm.files import drafted
from polyrdm.formats import FORMATS, Quantity, Rdm2Part, format_of
from polyrdm.requests import FileOptions, Output
from polyrdm.result import Result
from polyrdm.result.file import ResultFile, write_result

__all__ = ["convert", "npy_bytes"]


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
    wanted = {"tensor": tensor, "format": format, "part": part, "block": block, "row": row}
    output = Output.checked(options.model_dump() | wanted)
    with ResultFile(result_path) as file:
        output_cost(output, file.frames, file.level)
        if (writer := FORMATS[output.format].writer) is None:
            return result_path
        selection = Selection(file, tensor, part, block, row, options)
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


def npy_bytes(file: ResultFile, output: Output) -> bytes:
    """What `convert` would write, for an npy that has been checked and is small."""
    selection = Selection(file, output.tensor, output.part, output.block, output.row)
    stream = BytesIO()
    np.save(stream, arrays.fill(np.zeros(selection.shape), selection))
    return stream.getvalue()
