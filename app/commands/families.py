"""Commands for families, their chains, and a chain's reference calculation."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from app.commands import display
from app.commands.inputs import (
    ChainOptions,
    LevelOptions,
    given,
    sequence_of,
    with_blocks,
    with_chain,
    with_level,
    with_properties,
)
from app.commands.outputs import Outputs, with_outputs
from app.commands.shell import EXISTING_FILE, Shell, with_job_shell, with_shell

if TYPE_CHECKING:
    from polyrdm.family import Family


@click.group()
def families() -> None:
    """List, show, add and delete polymer families."""


@families.command("list")
@with_shell
def list_families(shell: Shell) -> None:
    """List the service's families."""
    found = shell.client.families()
    shell.show(found, display.table(map(_row, found)))


@families.command()
@click.argument("family")
@with_shell
def show(family: str, shell: Shell) -> None:
    """Print a family's JSON, from which to start one of your own."""
    definition = shell.family(family).model_dump(mode="json")
    shell.show(definition, _laid_out(definition))


@families.command()
@click.argument("file", type=EXISTING_FILE)
@with_shell
def add(file: Path, shell: Shell) -> None:
    """Register the family in a JSON file."""
    family = shell.client.add_family(file)
    shell.show(family, display.fields(_row(family)))


@families.command()
@click.argument("name")
@with_shell
def delete(name: str, shell: Shell) -> None:
    """Delete a family that no dataset or model is of."""
    shell.client.delete_family(name)
    shell.show({"deleted": name}, f"deleted {name}")


@click.command()
@click.argument("family")
@with_blocks
@with_shell
def xyz(family: str, chain: ChainOptions, shell: Shell) -> None:
    """Print a chain's atoms as XYZ.

    FAMILY is a name or a JSON file, so that a new family can be looked at before it is added.
    """
    from polyrdm.chain import Chain
    from polyrdm.xyz import write_xyz

    definition = shell.family(family)
    fields = chain.fields(definition, batch=False)
    built = Chain.build(definition, sequence_of(definition, fields), fields.get("distances"))
    described = {
        "sequence": built.sequence,
        "distances": built.distances.tolist(),
        "elements": built.elements,
    }
    shell.show(described | {"coordinates": built.coordinates.tolist()}, write_xyz(built).rstrip())


@click.command()
@click.argument("family", required=False)
@with_chain
@with_level
@with_properties
@with_outputs
@with_job_shell
def reference(
    family: str | None,
    chain: ChainOptions,
    level: LevelOptions,
    properties: list[str],
    outputs: Outputs,
    shell: Shell,
) -> None:
    """Run HF, DFT or CCSD on a family's chain or on a structure, on the service."""
    outputs.check_attached(shell)
    definition = shell.client.family(family) if family else None
    fields = chain.fields(definition, batch=False) | level.fields() | given(properties=properties)
    job = shell.client.submit.reference(family, **fields, **outputs.fields())
    shell.finish(job, outputs.download, sequence_of(definition, fields))


def _row(family: Family) -> dict[str, object]:
    return {"name": family.name, "start": family.start, "repeat": family.repeat, "end": family.end}


def _laid_out(value: object, indent: str = "") -> str:
    """JSON with one atom, or one join, on a line."""
    inner = indent + "  "
    if isinstance(value, dict):
        ends, lines = "{}", [f"{json.dumps(key)}: {_laid_out(item, inner)}" for key, item in value.items()]
    elif isinstance(value, list) and isinstance(value[0], list):
        ends, lines = "[]", [json.dumps(item) for item in value]
    else:
        return json.dumps(value)
    return f"{ends[0]}\n{inner}" + f",\n{inner}".join(lines) + f"\n{indent}{ends[1]}"


COMMANDS = [reference, families, xyz]
