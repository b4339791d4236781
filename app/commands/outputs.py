"""The options that name the files to write, and writing them from a job or from a result file."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click

from app.commands.fields import Listed, field
from app.commands.inputs import given
from app.commands.shell import NewFile, Shell, bundle
from polyrdm.errors import InputError
from polyrdm.files import drafted
from polyrdm.formats import FORMATS, Quantity, Rdm2Part, format_of, formats_of

if TYPE_CHECKING:
    from polyrdm.client import Job


@dataclass
class Outputs:
    output: tuple[Path, ...]
    cumulant: Path | None
    rdm2: Path | None
    overlap: Path | None
    of: str | None = None
    region: str | None = None
    equivalent: bool | None = None
    row: int | None = None
    block: list[int] | None = None

    def __post_init__(self) -> None:
        """A misspelt suffix should not cost a calculation."""
        for path, tensor, _, format in self._wanted():
            offered = {name: FORMATS[name].suffix for name in formats_of(tensor)}
            if format not in offered:
                raise InputError(
                    str(path), f"the suffix names the format; give {', '.join(offered.values())}"
                )

    def check_attached(self, shell: Shell) -> None:
        if shell.detach and self:
            raise InputError(
                "--detach", "it writes no files; fetch them later with `polyrdm jobs wait ID -o FILE`"
            )

    def __bool__(self) -> bool:
        return any(self._wanted())

    def scratch(self) -> TemporaryDirectory[str]:
        """Beside the first file wanted, because a cluster's /tmp is often too small for a long chain."""
        return TemporaryDirectory(
            prefix=".polyrdm-", dir=next((path.parent for path, *_ in self._wanted()), None)
        )

    def fields(self) -> dict[str, Any]:
        """For a request, so that a file past its format's limit is refused before the work."""
        files = [
            {"tensor": tensor, "part": part, "format": format, **self._options(format)}
            for _, tensor, part, format in self._wanted()
        ]
        return {"outputs": files} if files else {}

    def download(self, job: Job) -> None:
        for path, tensor, part, format in self._wanted():
            choice: dict[str, Any] = {"row": self.row, "block": self.block} | self._options(format)
            job.download(path, tensor, part=part if tensor == "rdm2" else None, **choice)

    def convert(self, result: Path) -> None:
        from polyrdm.downloads import convert
        from polyrdm.requests import FileOptions

        block = None if self.block is None else tuple(self.block)
        for path, tensor, part, format in self._wanted():
            with drafted(path) as draft:
                options = FileOptions.checked(self._options(format))
                if convert(result, tensor, format, part, draft, block, self.row, options) == result:
                    shutil.copyfile(result, draft)

    def _options(self, format: str) -> dict[str, Any]:
        """Several files may be wanted, and each takes those that are meant for it."""
        if format == "cube":
            return given(of=self.of, region=self.region)
        return given(equivalent=self.equivalent) if format in ("mol2", "charges") else {}

    def _wanted(self) -> Iterator[tuple[Path, Quantity, Rdm2Part, str]]:
        files: list[tuple[Path | None, Quantity, Rdm2Part]] = [
            (path, "rdm1", "cumulant") for path in self.output
        ]
        files += [
            (self.cumulant, "rdm2", "cumulant"),
            (self.rdm2, "rdm2", "full"),
            (self.overlap, "overlap", "full"),
        ]
        return ((path, tensor, part, format_of(path)) for path, tensor, part in files if path)


_FILES = (
    click.option(
        "-o",
        "--output",
        type=NewFile(),
        multiple=True,
        help="The 1-RDM as .npz (sparse), .npy (dense), .molden, .fchk, .cube or .trexio.h5; everything "
        "as .h5; the atoms as .xyz; the numbers as .csv; fitted charges as .mol2 or charges.csv. "
        "May be repeated.",
    ),
    *(field("FileOptions", name) for name in ("of", "region", "equivalent")),
    click.option("--cumulant", type=NewFile(), help="CCSD: the 2-RDM's cumulant, as .npy."),
    click.option("--rdm2", type=NewFile(), help="CCSD: the full 2-RDM, as .npy or .trexio.h5."),
    click.option("--overlap", type=NewFile(), help="The overlap matrix, as .npz or .npy."),
)
with_outputs = bundle("outputs", Outputs, *_FILES)
with_selected_outputs = bundle(
    "outputs",
    Outputs,
    *_FILES,
    click.option("--row", type=int, help="One conformation of a batch."),
    click.option("--block", type=Listed(click.INT), help="One block, as .npy: 0,1 or 0,1,2,2."),
)
