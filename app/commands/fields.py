"""Options that are fields of a request, and take their types and help from it."""

from functools import cache
from typing import Any

import click

from app.commands.shell import Decorator


class Listed(click.ParamType):  # type: ignore[type-arg]
    """Values separated by commas or spaces."""

    name = "list"

    def __init__(self, item: click.ParamType = click.STRING) -> None:  # type: ignore[type-arg]
        self._item = item

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> list[Any]:
        return [self._item.convert(word, param, ctx) for word in value.replace(",", " ").split()]


class FieldOption(click.Option):
    """It is completed when its command is chosen, so that `polyrdm --help` loads no spec."""

    def __init__(self, names: list[str], spec: str, **settings: Any) -> None:
        super().__init__(names, **settings)
        self._spec, self._names, self._settings = spec, names, settings

    def completed(self) -> click.Option:
        from polyrdm import requests

        field = _schema(getattr(requests, self._spec))[self.name]
        form, default = field.get("anyOf", [field])[0], field.get("default")
        usual = f"  [default: {default}]" if default not in (None, False, [], "default") else ""
        settings: dict[str, Any] = {"help": f"{field['description']}.{usual}", "default": None}
        settings |= {"is_flag": True} if form.get("type") == "boolean" else {"type": _type(form)}
        return click.Option(self._names, **settings | self._settings)


def field(spec: str, name: str, *flags: str, **settings: Any) -> Decorator:
    """The option for a field of one of the classes in `polyrdm.requests`."""
    return click.option(
        *(flags or [f"--{name.replace('_', '-')}"]), name, cls=FieldOption, spec=spec, **settings
    )


def complete(command: click.Command) -> None:
    command.params = [each.completed() if isinstance(each, FieldOption) else each for each in command.params]
    for inner in getattr(command, "commands", {}).values():
        complete(inner)


@cache
def _schema(spec: Any) -> Any:
    return spec.model_json_schema()["properties"]


def _type(form: dict[str, Any]) -> Any:
    kinds = {"integer": click.INT, "number": click.FLOAT}
    return Listed(_type(form["items"])) if "items" in form else kinds.get(form.get("type", ""), click.STRING)
