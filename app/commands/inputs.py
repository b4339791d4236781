"""The options that describe a chain, its properties and a level of theory."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from app.commands.fields import field
from app.commands.shell import EXISTING_FILE, bundle
from polyrdm.errors import InputError

if TYPE_CHECKING:
    from polyrdm.family import Family


def given(**values: Any) -> dict[str, Any]:
    """Whatever the user left out is left to the API's default."""
    return {name: value for name, value in values.items() if value is not None}


@dataclass
class ChainOptions:
    monomers: int | None
    sequence: list[str] | None
    distances: list[float] | None
    strain: float | None
    xyz: Path | None
    csv: Path | None
    structure: tuple[str, ...] = ()
    cluster: bool | None = None

    def fields(self, family: Family | None, batch: bool = True) -> dict[str, Any]:
        """The request's fields. Several frames or rows are `conformations`, if `batch` allows."""
        if self.structure:
            for name in given(**vars(self)).keys() - {"structure", "cluster"}:
                raise InputError(f"--{name}", "it has no meaning beside --structure; leave one of them out")
            files = {"structures": self.structure} if self.structure[1:] else {"structure": self.structure[0]}
            return files | given(cluster=self.cluster)
        if family is None:
            raise InputError("--structure", "give a structure's file, or else a family and a chain of it")
        from polyrdm.chain import ChainSpec

        geometry = given(distances=self.distances, strain=self.strain, xyz=self.xyz, csv=self.csv)
        blocks = given(monomers=self.monomers, sequence=self.sequence)
        if len(geometry) > 1:
            raise InputError(f"--{min(geometry)}", "give only one of --distances, --strain, --xyz and --csv")
        if len(blocks) + bool(self.xyz) != 1:
            raise InputError(
                "--monomers", "give exactly one of --monomers, --sequence, --xyz and --structure"
            )
        if self.strain is not None:
            nominal = ChainSpec.checked(blocks).build(family).nominal
            return blocks | {"distances": (nominal * (1 + self.strain)).tolist()}
        if (file := self.xyz or self.csv) is None:
            return blocks | geometry
        sequence, rows = self._read(file, family, blocks)
        if len(rows) > 1 and not batch:
            raise InputError(str(file), f"it has {len(rows)} conformations; this command takes one")
        return {"sequence": sequence} | ({"conformations": rows} if len(rows) > 1 else {"distances": rows[0]})

    def _read(
        self, file: Path, family: Family, blocks: Mapping[str, Any]
    ) -> tuple[list[str], list[list[float]]]:
        from polyrdm.chain import ChainSpec
        from polyrdm.conformation_table import read_conformations
        from polyrdm.files import read_text
        from polyrdm.xyz import read_xyz

        text, chain = read_text(file), ChainSpec.checked(blocks).build(family) if blocks else None
        try:
            if chain is not None:
                return list(chain.sequence), read_conformations(text, chain).tolist()
            frames = read_xyz(text, [family])
        except InputError as error:
            raise InputError(str(file), str(error)) from None
        return list(frames[0].sequence), [frame.distances.tolist() for frame in frames]


def sequence_of(family: Family | None, fields: Mapping[str, Any]) -> list[str]:
    if family is None or "structure" in fields:
        return []
    return list(fields.get("sequence") or family.sequence(fields["monomers"]))


_CHAIN = (
    field("BatchSpec", "monomers", "-n", "--monomers"),
    field("BatchSpec", "sequence"),
    field("BatchSpec", "distances"),
    click.option("--strain", type=float, help="Stretch every distance by this fraction of nominal."),
    click.option(
        "--xyz", type=EXISTING_FILE, help="Read the chain from an XYZ file, a conformation a frame."
    ),
    click.option("--csv", type=EXISTING_FILE, help="Read distances from a table, a conformation a row."),
)
with_blocks = bundle("chain", ChainOptions, *_CHAIN)
with_chain = bundle(
    "chain",
    ChainOptions,
    click.option(
        "--structure",
        multiple=True,
        metavar="FILE",
        help="XYZ, PDB, SDF, MOL, MOL2 or GRO, or an upload's id. A dataset takes several.",
    ),
    field("BatchSpec", "cluster"),
    *_CHAIN,
)


@dataclass
class LevelOptions:
    method: str | None
    basis: str | None
    auxbasis: str | None
    grid_level: int | None
    cartesian: bool
    frozen_core: bool | None = None
    cumulant_range: int | None = None

    def fields(self) -> dict[str, Any]:
        level = given(**vars(self) | {"cumulant_range": None})
        if str(self.auxbasis).lower() == "exact":
            level["auxbasis"] = None
        return given(level=level, cumulant_range=self.cumulant_range)


_SCF = (
    *(field("LevelFields", name) for name in ("method", "basis", "grid_level", "cartesian")),
    field("LevelFields", "auxbasis", help="A fitting basis, or exact.  [default: only DFT is fitted]"),
)
with_scf_level = bundle("level", LevelOptions, *_SCF)
with_level = bundle(
    "level", LevelOptions, *_SCF, field("LevelFields", "frozen_core"), field("Calculating", "cumulant_range")
)
with_properties = field(
    "Properties",
    "properties",
    "-p",
    "--properties",
    multiple=True,
    callback=lambda _context, _option, lists: [name.lower() for names in lists for name in names],
)
with_purify = field("Purifying", "purify", "--purify/--no-purify")
with_extrapolate = field("BatchSpec", "extrapolate")


def _settings(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    settings = {}
    for name, equals, text in (pair.partition("=") for pair in pairs):
        if not equals:
            raise click.BadParameter(f"{name!r} has no value; give NAME=VALUE")
        try:
            settings[name] = json.loads(text)
        except ValueError:
            settings[name] = text
    return settings


with_settings = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_settings,
    help="A setting; may be repeated.",
)
