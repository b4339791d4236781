"""Commands for the service's uploaded structures."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from app.commands import display
from app.commands.shell import EXISTING_FILE, Shell, with_shell

if TYPE_CHECKING:
    from polyrdm.client import StructureEntry


@click.group()
def structures() -> None:
    """Upload, list and delete structures."""


@structures.command()
@click.argument("file", type=EXISTING_FILE)
@click.option("--format", help="[default: the file's suffix]")
@with_shell
def add(file: Path, format: str | None, shell: Shell) -> None:
    """Upload a file, whose id can then be given as --structure."""
    entry = shell.client.add_structure(file, format)
    shell.show(entry, display.fields(_row(entry)))


@structures.command("list")
@with_shell
def list_structures(shell: Shell) -> None:
    """List the uploads, newest first."""
    found = shell.client.structures()
    shell.show(found, display.table(map(_row, found)))


@structures.command()
@click.argument("id")
@with_shell
def delete(id: str, shell: Shell) -> None:
    """Delete an upload. Its results stay."""
    shell.client.delete_structure(id)
    shell.show({"deleted": id}, f"deleted {id}")


def _row(entry: StructureEntry) -> dict[str, object]:
    return entry.model_dump() | {"created": display.moment(entry.created)}


COMMANDS = [structures]
