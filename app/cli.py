"""The `polyrdm` command. A command imports what it needs when it runs, so that `--help` appears at once."""

from typing import Any

import click

from app.commands import (
    analysing,
    datasets,
    families,
    fields,
    jobs,
    learning,
    models,
    offline,
    predicting,
    service,
    structures,
)
from polyrdm import __version__
from polyrdm.errors import CalculationError, InputError


class Refusal(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command is not None:
            fields.complete(command)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        """Bad input exits with 2 and a failed calculation with 1, each with its message alone."""
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise Refusal(str(error)) from None
        except CalculationError as error:
            raise click.ClickException(str(error)) from None


@click.group(
    cls=Commands,
    commands=[
        command
        for module in (
            predicting,
            learning,
            structures,
            families,
            datasets,
            models,
            analysing,
            jobs,
            service,
            offline,
        )
        for command in module.COMMANDS
    ],
    epilog="Exit codes: 0 done, 1 the calculation failed, 2 bad input, 3 the service is unavailable.",
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 110},
)
@click.version_option(__version__)
def main() -> None:
    """Learned 1- and 2-electron reduced density matrices of polymers."""
