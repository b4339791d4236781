"""The formats of a result. Nothing here loads the science, so a command can check a file's name at once."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Quantity = Literal["rdm1", "rdm2", "overlap"]
Rdm2Part = Literal["cumulant", "full"]


@dataclass(frozen=True)
class Format:
    """`writer` is "module:function" in `downloads`, imported on first use. The result file has none."""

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


def formats_of(tensor: Quantity) -> list[str]:
    return [name for name, format in FORMATS.items() if tensor in format.tensors]


def format_of(path: Path | str) -> str:
    """The format that a file's name implies."""
    name = f".{Path(path).name.lower()}"
    fitting = [format for format, known in FORMATS.items() if name.endswith(known.suffix)]
    return max(fitting, key=lambda format: len(FORMATS[format].suffix), default=Path(path).suffix[1:].lower())
