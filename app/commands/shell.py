"""What the user's commands share: `--url` and `--json`, waiting for a job, and the exit codes."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from app.commands import display
from polyrdm.errors import InputError

if TYPE_CHECKING:
    from polyrdm.client import Client, Job
    from polyrdm.family import Family
    from polyrdm.model import Model

Command = Callable[..., None]
Decorator = Callable[[Command], Command]

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class NoService(click.ClickException):
    exit_code = 3


class NewFile(click.Path):
    """A file to write, whose folder is checked before the work and not after it."""

    def __init__(self) -> None:
        super().__init__(dir_okay=False, writable=True, path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        click.Path(exists=True, file_okay=False, writable=True).convert(Path(value).parent, param, ctx)
        return super().convert(value, param, ctx)


def bundle(name: str, kind: type, *options: Decorator) -> Decorator:
    """Options that reach the command together, as the dataclass `kind` in its parameter `name`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def bundled(**values: Any) -> None:
            own = {field.name: values.pop(field.name) for field in fields(kind) if field.name in values}
            command(**values, **{name: kind(**own)})

        decorated: Command = bundled
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


@dataclass
class Shell:
    as_json: bool
    url: str | None = None
    detach: bool = False

    @cached_property
    def client(self) -> Client:
        from polyrdm.client import Client

        return Client(self.url)

    def show(self, data: object, text: str) -> None:
        from pydantic_core import to_jsonable_python

        click.echo(json.dumps(to_jsonable_python(data)) if self.as_json else text)

    def show_result(self, result: dict[str, Any], sequence: Sequence[str] = ()) -> None:
        """The blocks' names come with it, to label whatever is given by block."""
        self.show(result | ({"sequence": sequence} if sequence else {}), display.summary(result, sequence))

    def finish(
        self, job: Job, then: Callable[[Job], object] | None = None, sequence: Sequence[str] = ()
    ) -> None:
        """Wait for the job, show its result, and then fetch its files. Detached, show its id and no more."""
        if self.detach:
            self.show(job.state, job.id)
            return
        try:
            result = {"job": job.id} | job.wait()
        except KeyboardInterrupt:
            click.echo(f"\nThe job goes on. To stop it: polyrdm jobs cancel {job.id}", err=True)
            raise
        self.show_result(result, sequence)
        if then is not None:
            then(job)

    def local_model(self, name: str) -> Model | None:
        """A model file, or a shipped model unless a service is named. None if the service must have it."""
        is_file = Path(name).is_file()
        if self.detach and is_file:
            raise InputError("--detach", "a model file predicts here and now; import it to the service first")
        if not is_file and (self.url or self.detach):
            return None
        from polyrdm.models import load_model, shipped_models

        try:
            return load_model(name)
        except InputError as error:
            if is_file or name.lower() in shipped_models():
                raise
            self._expect_service(error)
        return None

    def family(self, name: str) -> Family:
        """From a JSON file, or built in unless a service is named, or else the service's."""
        from polyrdm.errors import listed
        from polyrdm.family import builtin_families, read_family

        if Path(name).is_file():
            return read_family(name)
        if not self.url:
            if name.lower() in (builtin := builtin_families()):
                return builtin[name.lower()]
            self._expect_service(
                InputError("family", f"{name!r} is not built in; there are {listed(builtin)}")
            )
        return self.client.family(name)

    def _expect_service(self, otherwise: InputError) -> None:
        """With no service either, the name is most likely misspelt."""
        try:
            self.client.families()
        except ConnectionError:
            message = f"{otherwise.message}. No file has that name, and no service answers"
            raise InputError(otherwise.field, message) from None


@contextmanager
def _in_shell_terms() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        message = error.reason + (
            f"; to go on all the same, add --{error.override}" if error.override else ""
        )
        raise InputError(display.printable(error.field), display.printable(message)) from None
    except BrokenPipeError:
        raise
    except ConnectionError as error:
        raise NoService(str(error)) from None
    except OSError as error:
        raise click.ClickException(str(error)) from None


_OPTIONS = (
    click.option(
        "--url", envvar="POLYRDM_URL", show_envvar=True, help="The service, if not on port 8000 here."
    ),
    click.option("--json", "as_json", is_flag=True, help="Print JSON."),
)
_DETACH = click.option("--detach", is_flag=True, help="Print the job's id, and do not wait for it.")


def with_shell(command: Command) -> Command:
    return bundle("shell", Shell, *_OPTIONS)(_in_shell_terms()(command))


def with_local_shell(command: Command) -> Command:
    return bundle("shell", Shell, _OPTIONS[1])(_in_shell_terms()(command))


def with_job_shell(command: Command) -> Command:
    return bundle("shell", Shell, _DETACH, *_OPTIONS)(_in_shell_terms()(command))
