"""Commands that use a model: in this process if it is shipped or a file, and otherwise on the service."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from app.commands.fields import field
from app.commands.inputs import (
    ChainOptions,
    given,
    sequence_of,
    with_chain,
    with_extrapolate,
    with_properties,
    with_purify,
)
from app.commands.outputs import Outputs, with_outputs, with_selected_outputs
from app.commands.shell import EXISTING_FILE, Shell, with_job_shell, with_shell
from polyrdm.errors import InputError

if TYPE_CHECKING:
    from polyrdm.model import Model

_MODEL = (
    "MODEL is a shipped model (flexible, polyethylene, polyethylene-ccsd, polyamide, polyproline2) "
    "or a model file, which need "
    "no service, or the name of a model on the service."
)


@click.command(epilog=_MODEL)
@click.argument("model")
@with_chain
@click.option("--family", help="The chain's, if the model is of no one family.")
@with_properties
@with_purify
@with_extrapolate
@with_outputs
@with_job_shell
def predict(model: str, chain: ChainOptions, outputs: Outputs, shell: Shell, **options: Any) -> None:
    """Predict the density matrices of a structure or a chain.

    \b
    polyrdm predict flexible --structure coil.pdb -p charges -o coil.h5
    polyrdm predict polyethylene --monomers 50 -o pe50.npz
    polyrdm predict polyamide --monomers 6 --strain 0.02 -p charges,dipole
    """
    _run("prediction", model, chain, options, shell, outputs)


@click.command(epilog=_MODEL)
@click.argument("model")
@click.argument("structure")
@field("TrajectorySpec", "select")
@with_properties
@field("TrajectorySpec", "matrices")
@field("TrajectorySpec", "cluster")
@with_extrapolate
@with_outputs
@with_job_shell
def trajectory(model: str, structure: str, outputs: Outputs, shell: Shell, **options: Any) -> None:
    """Tabulate properties over the frames of a file. A refused frame is marked in its row.

    \b
    polyrdm trajectory flexible run.xyz --select ::10 -p spectrum -o gaps.csv
    polyrdm trajectory flexible run.pdb -p esp_charges --equivalent -o chain.mol2
    """
    outputs.check_attached(shell)
    local, fields = (
        shell.local_model(model) if "." in structure else None,
        given(structure=structure, **options) | outputs.fields(),
    )
    if local is None:
        shell.finish(shell.client.submit.trajectory(model, **fields), outputs.download)
    else:
        shell.show_result(_in_process("trajectory", local, fields, outputs))


@click.command(epilog=_MODEL)
@click.argument("model")
@with_chain
@field("RelaxationSpec", "length")
@field("RelaxationSpec", "tension_nn", "--tension")
@with_properties
@with_purify
@with_outputs
@with_job_shell
def relax(model: str, chain: ChainOptions, outputs: Outputs, shell: Shell, **options: Any) -> None:
    """Relax a chain's distances, and predict there."""
    _run("relaxation", model, chain, options, shell, outputs)


@click.command(epilog=_MODEL)
@click.argument("model")
@with_chain
@field("Straining", "strains")
@with_job_shell
def scan(model: str, chain: ChainOptions, shell: Shell, **options: Any) -> None:
    """Give energy and force against strain."""
    _run("scan", model, chain, options, shell)


@click.command(epilog=_MODEL)
@click.argument("model")
@with_chain
@with_extrapolate
@with_job_shell
def energy(model: str, chain: ChainOptions, shell: Shell, **options: Any) -> None:
    """Give the local energy and its gradient, at any length."""
    _run("energies", model, chain, options, shell)


@click.command()
@click.argument("result", type=EXISTING_FILE)
@with_selected_outputs
@with_shell
def convert(result: Path, outputs: Outputs, shell: Shell) -> None:
    """Show a result's .h5 file, and write it in other formats."""
    from polyrdm.result.file import ResultFile

    with ResultFile(result) as file:
        shell.show_result(file.summary, getattr(file.frames.structure, "sequence", ()))
    outputs.convert(result)


def _run(
    kind: str,
    name: str,
    chain: ChainOptions,
    options: dict[str, Any],
    shell: Shell,
    outputs: Outputs | None = None,
) -> None:
    if outputs is not None:
        outputs.check_attached(shell)
        options |= outputs.fields()
    is_upload = any("." not in structure for structure in chain.structure)
    model = None if is_upload else shell.local_model(name)
    named = options.get("family") or (None if model else shell.client.model(name).family)
    family = (
        (shell.family if model else shell.client.family)(named) if named else model.family if model else None
    )
    fields = chain.fields(family, batch=kind in ("prediction", "energies")) | given(**options)
    if "structures" in fields:
        raise InputError("--structure", "this command takes one file")
    sequence = sequence_of(family, fields)
    if model is None:
        job = getattr(shell.client.submit, kind)(name, **fields)
        shell.finish(job, outputs.download if outputs else None, sequence)
        return
    shell.show_result(_in_process(kind, model, fields | given(family=family), outputs), sequence)


def _in_process(kind: str, model: Model, fields: dict[str, Any], outputs: Outputs | None) -> dict[str, Any]:
    """Matrices are streamed through a file, so that a chain of any length fits in memory."""
    from polyrdm import in_process, mechanics, prediction, requests, tabulation
    from polyrdm.progress_bar import progress_bar

    if outputs is None:
        return dict(getattr(in_process, kind)(model, **fields))
    runs: dict[str, tuple[Any, Any]] = {
        "prediction": (prediction.run_prediction, requests.PredictionSpec),
        "trajectory": (tabulation.run_trajectory, requests.TrajectorySpec),
        "relaxation": (mechanics.run_relaxation, requests.RelaxationSpec),
    }
    run, spec = runs[kind]
    with outputs.scratch() as folder:
        path = Path(folder, "result.h5")
        with progress_bar(kind) as progress:
            sink = run(model, in_process.request(spec, fields), path, progress)
        outputs.convert(path)
    return dict(sink.summary)


COMMANDS = [predict, trajectory, relax, scan, energy, convert]
