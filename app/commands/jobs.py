"""Commands for the service's jobs and its health."""

from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from app.commands import display
from app.commands.outputs import Outputs, with_selected_outputs
from app.commands.shell import Shell, with_job_shell, with_shell

if TYPE_CHECKING:
    from collections.abc import Iterable

    from polyrdm.client import Job

with_status = click.option(
    "--status",
    type=click.Choice(["queued", "running", "succeeded", "failed", "cancelled"], case_sensitive=False),
)


@click.group()
def jobs() -> None:
    """Follow, cancel and retry jobs, and fetch their files."""


@jobs.command("list")
@with_status
@click.option("--kind", help="Such as prediction, reference, dataset or training.")
@click.option("--limit", type=click.IntRange(1), default=20)
@with_shell
def list_jobs(status: Any, kind: str | None, limit: int, shell: Shell) -> None:
    """List the jobs, newest first."""
    _show_all(islice(shell.client.jobs(status, kind), limit), shell)


@jobs.command()
@click.argument("id")
@with_status
@with_shell
def rows(id: str, status: Any, shell: Shell) -> None:
    """List the conformations of a dataset job."""
    _show_all(shell.client.job(id).rows(status), shell)


@jobs.command()
@click.argument("id")
@with_shell
def show(id: str, shell: Shell) -> None:
    """Show a job as it stands."""
    job = shell.client.job(id)
    shell.show(
        job.state, f"{display.fields(_row(job))}\n\n{display.summary(job.state.result or {})}".rstrip()
    )


@jobs.command()
@click.argument("id")
@with_selected_outputs
@with_shell
def wait(id: str, outputs: Outputs, shell: Shell) -> None:
    """Wait for a job, show its result, and download the files asked for."""
    shell.finish(shell.client.job(id), outputs.download)


@jobs.command()
@click.argument("id")
@with_shell
def log(id: str, shell: Shell) -> None:
    """Print each attempt's error, and PySCF's output."""
    text = shell.client.job(id).log()
    shell.show(text, display.printable(text).rstrip())


@jobs.command()
@click.argument("id")
@with_shell
def cancel(id: str, shell: Shell) -> None:
    """Stop a job."""
    job = shell.client.job(id).cancel()
    shell.show(job.state, f"{job.id} {job.status}")


@jobs.command()
@click.argument("id")
@with_job_shell
def retry(id: str, shell: Shell) -> None:
    """Run a failed or cancelled job again."""
    shell.finish(shell.client.job(id).retry())


@jobs.command()
@click.argument("id")
@with_shell
def delete(id: str, shell: Shell) -> None:
    """Delete a job that has ended, with its result."""
    shell.client.job(id).delete()
    shell.show({"deleted": id}, f"deleted {id}")


@click.command()
@with_shell
def health(shell: Shell) -> None:
    """Wait until the service can run jobs, and count its workers."""
    found = shell.client.health()
    shell.show(found, display.fields(found.model_dump()))


def _show_all(found: Iterable[Job], shell: Shell) -> None:
    listed = list(found)
    shell.show([job.state for job in listed], display.table(map(_row, listed)))


def _row(job: Job) -> dict[str, object]:
    state = job.state
    return {
        "id": job.id,
        "kind": state.kind,
        "status": job.status,
        "progress": f"{state.progress.done}/{state.progress.total}",
        "created": display.moment(state.created),
        "label": state.label,
        "error": state.error and state.error.detail,
    }


COMMANDS = [jobs, health]
