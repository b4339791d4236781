"""Commands that train, score and list models. On files they need no service."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from app.commands import display
from app.commands.fields import field
from app.commands.inputs import given, with_purify, with_settings
from app.commands.shell import EXISTING_FILE, NewFile, Shell, with_job_shell, with_shell
from polyrdm.errors import InputError
from polyrdm.files import drafted

if TYPE_CHECKING:
    from polyrdm.client import ModelEntry


@click.command()
@click.argument("datasets", nargs=-1, required=True)
@click.option("--name", help="Train on the service's datasets, and keep the model there under this name.")
@click.option("-o", "--output", type=NewFile(), help="Or train here on dataset files, and write this file.")
@field("TrainingSpec", "method")
@field("TrainingSpec", "max_conformations")
@field("TrainingSpec", "holdout")
@with_settings
@with_job_shell
def train(
    datasets: tuple[str, ...], name: str | None, output: Path | None, shell: Shell, **options: Any
) -> None:
    """Train a model on datasets.

    \b
    polyrdm train pe5 pe6 --name my-model --holdout 5
    polyrdm train pe5.h5 -o my-model.h5 --method paper --set r_q=3
    """
    if name is not None and output is None:
        shell.finish(shell.client.submit.training(name, datasets, **given(**options)))
    elif output is not None and name is None:
        result = _train_on_files(list(map(_dataset_file, datasets)), output, given(**options))
        shell.show_result(result)
    else:
        raise InputError("--name", "give --name for the service's datasets, or else -o for dataset files")


def _train_on_files(paths: list[Path], output: Path, options: dict[str, Any]) -> dict[str, Any]:
    from polyrdm import training
    from polyrdm.dataset import Dataset
    from polyrdm.progress_bar import progress_bar
    from polyrdm.requests import TrainingSpec

    if output.exists() and any(map(output.samefile, paths)):
        raise InputError("--output", "it is one of the datasets; give the model another name")
    with ExitStack() as stack, progress_bar("training") as progress, drafted(output) as draft:
        datasets = [stack.enter_context(Dataset(path)) for path in paths]
        model = training.train(datasets, TrainingSpec.checked(options), progress)
        model.save(draft)
    return {"model": str(output)} | model.info.model_dump(include={"warnings", "metrics"})


def _dataset_file(name: str) -> Path:
    if not Path(name).is_file():
        raise InputError(name, "there is no such file; for a dataset on the service, give --name and not -o")
    return Path(name)


@click.command()
@click.argument("model")
@click.argument("dataset")
@field("EvaluationSpec", "energies", type=click.IntRange(0), default=0, show_default=False)
@with_purify
@with_job_shell
def evaluate(model: str, dataset: str, energies: int, purify: bool | None, shell: Shell) -> None:
    """Score a model on a dataset.

    If DATASET is a file, this runs here, and MODEL is shipped or a file. Otherwise both are the service's.
    """
    if not Path(dataset).is_file():
        shell.finish(shell.client.submit.evaluation(model, dataset, energies=energies, purify=purify))
        return
    from polyrdm import evaluation
    from polyrdm.dataset import Dataset
    from polyrdm.models import load_model
    from polyrdm.progress_bar import progress_bar

    with Dataset(Path(dataset)) as opened, progress_bar("evaluation") as progress:
        scores = evaluation.evaluate(load_model(model), opened, energies, purify, progress)
    result = scores.model_dump() | {"dataset": dataset}
    shell.show_result(result)


@click.group()
def models() -> None:
    """List, show, import and export models."""


@models.command("list")
@with_shell
def list_models(shell: Shell) -> None:
    """List the service's models, newest first."""
    found = shell.client.models()
    shell.show(found, display.table(map(_row, found)))


@models.command()
@click.argument("model")
@with_shell
def show(model: str, shell: Shell) -> None:
    """Show a model's level, settings, training data and scores."""
    local = shell.local_model(model)
    info = (local.info if local else shell.client.model(model)).model_dump(mode="json")
    if local and local.family:
        info["family"] = local.family.name
    brief = {name: info[name] for name in ("family", "level", "method", "settings", "metrics", "warnings")}
    brief["level"] = display.level_name(info["level"])
    sources = display.table(
        {
            "trained on": data.get("name", "a file"),
            "rows": data["rows"],
            "blocks": [*map(len, data.get("sequences", []))] or None,
            "molecules": data.get("formulas"),
        }
        for data in info["datasets"]
    )
    shell.show(info, f"{display.summary(brief)}\n\n{sources}")


@models.command()
@click.argument("name")
@click.option("-o", "--output", type=NewFile(), required=True)
@with_shell
def export(name: str, output: Path, shell: Shell) -> None:
    """Download a model file, with which to predict where there is no service."""
    shell.show({"file": shell.client.export_model(name, output)}, str(output))


@models.command("import")
@click.argument("file", type=EXISTING_FILE)
@click.option("--name", help="[default: the file's, without its suffix]")
@with_job_shell
def import_model(file: Path, name: str | None, shell: Shell) -> None:
    """Upload a model file."""
    shell.finish(shell.client.submit.model_file(name or file.stem, file))


@models.command()
@click.argument("name")
@with_shell
def delete(name: str, shell: Shell) -> None:
    """Delete a model."""
    shell.client.delete_model(name)
    shell.show({"deleted": name}, f"deleted {name}")


def _row(model: ModelEntry) -> dict[str, object]:
    return {
        "name": model.name,
        "family": model.family,
        "level": display.level_name(model.level),
        "method": model.method,
        "rows": sum(dataset["rows"] for dataset in model.datasets),
        "created": "shipped" if model.shipped else display.moment(model.created),
    }


COMMANDS = [train, evaluate, models]
