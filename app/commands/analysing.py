"""The command for the paper's analyses."""

import json
import re
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from app.commands.inputs import given, with_settings
from app.commands.shell import NewFile, Shell, with_shell
from polyrdm.errors import InputError

if TYPE_CHECKING:
    from polyrdm.model import Model

_SURVEYS = ("falloff", "truncation")
ANALYSES = (
    "matrix",
    "stretch",
    "environments",
    *_SURVEYS,
    "errors",
    "schemes",
    "learning_curve",
    "correlation",
)


@click.command()
@click.argument("analysis", type=click.Choice(ANALYSES, case_sensitive=False), metavar="ANALYSIS")
@click.option(
    "--model", "models", multiple=True, help="A name or a file; falloff and truncation take several."
)
@click.option("--dataset", "datasets", multiple=True, help="Likewise.")
@with_settings
@click.option("-o", "--output", type=NewFile(), multiple=True, help="A .png, .svg or .json; may be repeated.")
@with_shell
def analyse(
    analysis: str,
    models: tuple[str, ...],
    datasets: tuple[str, ...],
    settings: dict[str, Any],
    output: tuple[Path, ...],
    shell: Shell,
) -> None:
    """Draw one of the paper's analyses.

    ANALYSIS is matrix, stretch, environments, falloff, truncation, errors, schemes, learning_curve or
    correlation. It runs here if it names only files and shipped models, and otherwise on the service.

    \b
    polyrdm analyse stretch --model polyethylene --set monomers=9 --set join=8 -o stretch.png
    polyrdm analyse learning_curve --dataset pe5 -o curve.png
    """
    for path in output:
        if path.suffix.lower() not in (".png", ".svg", ".json"):
            raise InputError(str(path), "the suffix names the format; give .png, .svg or .json")
    files = [Path(name) for name in datasets if Path(name).is_file()]
    loaded = {name: shell.local_model(name) for name in models} if len(files) == len(datasets) else {}
    local = _labelled({name: model for name, model in loaded.items() if model})
    if len(files) < len(datasets) or len(local) < len(set(models)):
        job = shell.client.submit.analysis(analysis, **_named(analysis, [*models], [*datasets]) | settings)
        shell.finish(job, lambda job: [job.download(path, "analysis") for path in output])
        return
    labelled = _labelled({str(file): file for file in files})
    fields = {"analysis": analysis} | _named(analysis, [*local], [*labelled]) | settings
    report = _in_process(fields, local, labelled, output)
    shell.show_result(report)


def _labelled[T](by_path: dict[str, T]) -> dict[str, T]:
    """Under distinct names that a request may hold: as much of each path as it takes to tell it apart."""
    labelled: dict[str, T] = {}
    for path, value in by_path.items():
        shared = sum(Path(other).stem == Path(path).stem for other in by_path) > 1
        words = f"{Path(path).resolve().parent.name if shared else ''} {Path(path).stem}"
        label = "-".join(re.findall("[A-Za-z0-9][A-Za-z0-9_.+-]*", words))[-90:].lstrip("_.+-") or "file"
        labelled[f"{label}-{len(labelled) + 1}" if label in labelled else label] = value
    return labelled


def _named(analysis: str, models: list[str], datasets: list[str]) -> dict[str, Any]:
    if analysis in _SURVEYS:
        return {"models": models, "datasets": datasets}
    if len(models) > 1:
        raise InputError("--model", f"{analysis} takes one model")
    # The comparisons train on the first dataset, and test on the others.
    return given(
        model=next(iter(models), None), dataset=next(iter(datasets), None), tests=datasets[1:] or None
    )


def _in_process(
    fields: dict[str, Any], models: dict[str, Model], files: dict[str, Path], output: tuple[Path, ...]
) -> dict[str, Any]:
    from polyrdm.analysis import checked_analysis
    from polyrdm.analysis.pictures import draw
    from polyrdm.dataset import Dataset
    from polyrdm.progress_bar import progress_bar

    request = checked_analysis(fields)
    if {*request.model_names} - {*models} or {*request.dataset_names} - {*files}:
        raise InputError("--set", "name models and datasets with --model and --dataset")
    with ExitStack() as stack, progress_bar(request.analysis) as progress:
        report = request.run(
            models, {name: stack.enter_context(Dataset(path)) for name, path in files.items()}, progress
        )
    for path in output:
        form = path.suffix.lower()[1:]
        path.write_bytes(
            json.dumps(report).encode() if form == "json" else draw(report, "svg" if form == "svg" else "png")
        )
    return {name: value for name, value in report.items() if name != "series"}


COMMANDS = [analyse]
