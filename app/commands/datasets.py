"""Commands for the service's datasets."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from app.commands import display
from app.commands.fields import Listed, field
from app.commands.inputs import ChainOptions, LevelOptions, given, with_chain, with_level, with_scf_level
from app.commands.shell import (
    EXISTING_FILE,
    NewFile,
    Shell,
    bundle,
    with_job_shell,
    with_local_shell,
    with_shell,
)
from polyrdm.errors import InputError

if TYPE_CHECKING:
    from polyrdm.client import DatasetEntry


@dataclass
class SamplingOptions:
    count: int | None
    seed: int | None
    sigma: float | None
    sequences: list[int] | None

    def fields(self, chain: ChainOptions, family: str | None, shell: Shell) -> dict[str, Any]:
        """A file's conformations are computed as they are. With a count, rows are drawn around the chain."""
        is_named = chain.structure or given(**vars(chain) | {"structure": None})
        fields = chain.fields(shell.client.family(family) if family else None) if is_named else {}
        if self.count is None and (chain.xyz or chain.csv) and "distances" in fields:
            fields["conformations"] = [fields.pop("distances")]
        return fields | given(**vars(self))


with_sampling = bundle(
    "sampling",
    SamplingOptions,
    field(
        "Sampling", "sequences", "--lengths", type=Listed(click.INT), help="Several monomer counts, in turn."
    ),
    *(field("Sampling", name) for name in ("count", "seed", "sigma")),
)


@click.group()
def datasets() -> None:
    """Compute, import, list and export datasets."""


@datasets.command()
@click.argument("name")
@click.argument("family", required=False)
@with_chain
@with_sampling
@with_level
@with_job_shell
def compute(
    name: str,
    family: str | None,
    chain: ChainOptions,
    sampling: SamplingOptions,
    level: LevelOptions,
    shell: Shell,
) -> None:
    """Draw conformations and compute them, or compute the frames of structures.

    \b
    polyrdm datasets compute ethanol --structure trajectory.xyz --count 50
    polyrdm datasets compute pe5 polyethylene --monomers 5 --count 40 --method hf --basis sto-3g
    """
    fields = sampling.fields(chain, family, shell) | level.fields()
    shell.finish(shell.client.submit.dataset(name, family, **fields))


@datasets.command()
@click.argument("name")
@with_chain
@with_sampling
@with_job_shell
def extend(name: str, chain: ChainOptions, sampling: SamplingOptions, shell: Shell) -> None:
    """Add rows to a dataset, of its own chains unless another is given."""
    fields = sampling.fields(chain, shell.client.dataset(name).family, shell)
    shell.finish(shell.client.submit.extension(name, **fields))


@datasets.command()
@click.argument("family", required=False)
@with_chain
@with_sampling
@with_level
@with_shell
def geometries(
    family: str | None, chain: ChainOptions, sampling: SamplingOptions, level: LevelOptions, shell: Shell
) -> None:
    """Print uncomputed conformations, as the JSON that `polyrdm compute` reads."""
    fields = sampling.fields(chain, family, shell) | level.fields()
    click.echo(json.dumps(shell.client.geometries(family, **fields)))


@datasets.command()
@click.argument("checkpoints", nargs=-1, required=True, type=EXISTING_FILE)
@click.option("-o", "--output", type=NewFile(), required=True)
@with_scf_level
@with_local_shell
def collect(checkpoints: tuple[Path, ...], output: Path, level: LevelOptions, shell: Shell) -> None:
    """Make a dataset file of PySCF's checkpoint files. They do not name their --method, so give it."""
    from polyrdm.dataset import collecting

    if output.exists() and any(map(output.samefile, checkpoints)):
        raise InputError("--output", "it is one of the checkpoints; give the dataset another name")
    collecting.collect(checkpoints, output, level.fields()["level"])
    shell.show_result({"dataset": str(output), "rows": len(checkpoints)})


@datasets.command("import")
@click.argument("file", type=EXISTING_FILE)
@click.option("--name", help="[default: the file's, without its suffix]")
@field("Importing", "recompute_energy", default=False)
@with_job_shell
def import_dataset(file: Path, name: str | None, recompute_energy: bool, shell: Shell) -> None:
    """Upload a dataset file."""
    shell.finish(shell.client.submit.dataset_file(name or file.stem, file, recompute_energy=recompute_energy))


@datasets.command()
@click.argument("name")
@click.option("-o", "--output", type=NewFile(), required=True)
@with_shell
def export(name: str, output: Path, shell: Shell) -> None:
    """Download a dataset file."""
    shell.show({"file": shell.client.export_dataset(name, output)}, str(output))


@datasets.command("list")
@with_shell
def list_datasets(shell: Shell) -> None:
    """List the datasets, newest first."""
    found = shell.client.datasets()
    shell.show(found, display.table(map(_row, found)))


@datasets.command()
@click.argument("name")
@with_shell
def show(name: str, shell: Shell) -> None:
    """Show a dataset."""
    found = shell.client.dataset(name)
    shell.show(found, display.fields(found.model_dump(mode="json")))


@datasets.command()
@click.argument("name")
@with_shell
def delete(name: str, shell: Shell) -> None:
    """Delete a dataset that no model depends on."""
    shell.client.delete_dataset(name)
    shell.show({"deleted": name}, f"deleted {name}")


def _row(dataset: DatasetEntry) -> dict[str, object]:
    return {
        "name": dataset.name,
        "family": dataset.family,
        "level": display.level_name(dataset.level),
        "rows": dataset.rows,
        "of": [part.get("formula") or f"{len(part['sequence'])} blocks" for part in dataset.parts],
        "created": display.moment(dataset.created),
    }


COMMANDS = [datasets]
