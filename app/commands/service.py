"""Commands that run the service."""

import math
import os
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from polyrdm.errors import InputError, listed

if TYPE_CHECKING:
    from models_store.backup import Copied
    from models_store.settings import Queue, Settings


with_data_dir = click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder of stored files.  [default: polyrdm-data]",
)


def worker_options(command: Callable[..., None]) -> Callable[..., None]:
    """Each but `--queues` overrides the setting of the same name."""
    for option in (
        click.option("--gpu", is_flag=True, default=None, help="Run DFT on a GPU; needs the gpu extra."),
        click.option(
            "--memory",
            help="Memory that the running jobs share, such as 64GB.  [default: 80% of what it may use]",
        ),
        click.option(
            "--processes", type=int, help="Reference calculations at once.  [default: threads, up to 8]"
        ),
        click.option("--threads", type=int, help="Threads that calculations share.  [default: every core]"),
        click.option(
            "--queues",
            default="fast,heavy,reference",
            help="The queues to work on, or none. heavy includes medium.",
        ),
        with_data_dir,
    ):
        command = option(command)
    return command


@click.command()
@click.option("--host", default="127.0.0.1", help="Any address but loopback needs POLYRDM_API_KEYS.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000)
@worker_options
def serve(host: str, port: int, queues: str, **options: Any) -> None:
    """Start the API and its workers."""
    with _configured(options) as settings:
        from app.processes import server

        server.serve(settings, host, port, _queues(queues))


@click.command()
@worker_options
def worker(queues: str, **options: Any) -> None:
    """Add this machine's workers to a service.

    Give it the service's POLYRDM_DATABASE_URL and POLYRDM_BROKER_URL, and its data folder.
    """
    from concurrent.futures import ThreadPoolExecutor

    from app.processes.supervisor import Supervisor
    from models_store.store import Store
    from worker.broker import celery_app

    with _configured(options) as settings:
        celery_app(settings)
        (store := Store(settings, patience=math.inf)).check_shared()
        store.database.close()
        supervisor = Supervisor(settings, _queues(queues), f"{socket.gethostname()}-pid{os.getpid()}")
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: supervisor.stopping.set())
        # In a thread, because a handler that interrupted its wait could find the event's lock taken.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(supervisor.run).result()
        if supervisor.turned_away:
            raise InputError("version", "the service now runs another; start the workers with that one")


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@with_data_dir
def backup(folder: Path, **options: Any) -> None:
    """Copy a service's registry and files to FOLDER, while it runs.

    An earlier backup there is brought up to date. Give it the service's POLYRDM_DATABASE_URL, if it has one.
    """
    from models_store.backup import back_up

    _copy("backed up", back_up, folder, options)


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@with_data_dir
def restore(folder: Path, **options: Any) -> None:
    """Make a new data folder from the backup in FOLDER.

    With POLYRDM_DATABASE_URL, the registry goes into that database, which must be empty.
    """
    from models_store.backup import restore

    _copy("restored", restore, folder, options)


def _copy(done: str, copy: Callable[..., Copied], folder: Path, options: dict[str, Any]) -> None:
    from models_store.jobs.capacity import readable
    from models_store.store import Store
    from polyrdm.progress_bar import progress_bar

    with (
        _configured(options) as settings,
        closing((store := Store(settings)).database),
        progress_bar("files", unit="B") as progress,
    ):
        copied = copy(store, folder.absolute(), progress)
    click.echo(f"{done} the registry and {copied.files} files, {readable(copied.size)}")
    if copied.damaged:
        raise click.ClickException(f"{len(copied.damaged)} were damaged or missing: {listed(copied.damaged)}")


@contextmanager
def _configured(options: dict[str, Any]) -> Iterator[Settings]:
    from pydantic import ValidationError

    from models_store.database import UNAVAILABLE
    from models_store.files import Files
    from models_store.logs import log_as_json
    from models_store.settings import Settings

    try:
        settings = Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0])
        raise InputError(
            f"--{name}" if options.get(name) is not None else f"POLYRDM_{name.upper()}", fault["msg"]
        ) from None
    if settings.gpu:  # Otherwise a worker without the extra would fail every row that it took.
        from polyrdm.reference.gpu import gpu_version

        gpu_version()
    log_as_json(settings)
    # Stored files never change, so HDF5 need not lock them, which many clusters' disks cannot do.
    os.environ["HDF5_USE_FILE_LOCKING"] = "FALSE"
    usual = os.umask(Files(settings.data_dir).umask())
    try:
        yield settings
    except UNAVAILABLE as error:
        raise click.ClickException(f"the database is unavailable: {getattr(error, 'orig', error)}") from None
    except OSError as error:
        raise click.ClickException(str(error)) from None
    finally:
        os.umask(usual)


def _queues(text: str) -> list[Queue]:
    from models_store.settings import QUEUES

    names = set(text.lower().replace(",", " ").split()) - {"none"}
    if unknown := names - set(QUEUES):
        raise InputError(
            "--queues", f"there is no queue {min(unknown)}; give some of {','.join(QUEUES)}, or none"
        )
    return [queue for queue in QUEUES if queue in names or (queue == "medium" and "heavy" in names)]


COMMANDS = [serve, worker, backup, restore]
