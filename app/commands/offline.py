"""Commands that compute a dataset on machines that cannot reach the service."""

import re
from pathlib import Path

import click

from app.commands.shell import EXISTING_FILE
from polyrdm.errors import CalculationError, InputError


@click.command()
@click.argument("geometries", type=EXISTING_FILE)
@click.option(
    "--slice", "share", default="0/1", metavar="I/N", help="Compute rows I, I + N, I + 2N and so on."
)
@click.option(
    "-o", "--output", type=click.Path(file_okay=False, path_type=Path), required=True, help="A folder."
)
def compute(geometries: Path, share: str, output: Path) -> None:
    """Compute a file from POST /v1/geometries, with no service.

    Each row gets a file and a log of its own. Rows that are already there are skipped.
    """
    from polyrdm.dataset.offline import compute_row, read_geometries

    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", share)
    if match is None or int(match[1]) >= int(match[2]):
        raise InputError("--slice", "give I/N with I from 0 to N - 1, such as 3/10")
    plan = read_geometries(geometries)
    output.mkdir(parents=True, exist_ok=True)
    failed = []
    for row in range(int(match[1]), len(plan.rows), int(match[2])):
        try:
            click.echo(f"row {row}: {compute_row(plan, row, output)}")
        except CalculationError as error:
            click.echo(f"row {row}: {error}", err=True)
            failed.append(row)
    if failed:
        raise CalculationError(f"rows {failed} failed; their logs are in {output}")


@click.command()
@click.argument("geometries", type=EXISTING_FILE)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), required=True, help="A file."
)
@click.option("--partial", is_flag=True, help="Merge what there is, even if rows are missing.")
def merge(geometries: Path, folder: Path, output: Path, partial: bool) -> None:
    """Merge the rows that `compute` wrote into a dataset file to import."""
    from polyrdm.dataset.offline import merge_rows, read_geometries

    plan = read_geometries(geometries)
    click.echo(f"{output}: {merge_rows(plan, folder, output, partial)} of {len(plan.rows)} rows")


COMMANDS = [compute, merge]
