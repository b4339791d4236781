"""Commands for a new polymer: building a chain of it, and learning it."""

from pathlib import Path
from typing import Any

import click

from app.commands.fields import Listed, field
from app.commands.inputs import LevelOptions, given, with_scf_level
from app.commands.shell import NewFile, Shell, with_job_shell, with_local_shell
from polyrdm.errors import InputError


@click.command()
@click.argument("smiles", nargs=-1, required=True)
@field("BuildSpec", "monomers", "-n", "--monomers", required=True, type=Listed(click.INT))
@field("BuildSpec", "order")
@field("BuildSpec", "tacticity")
@field("BuildSpec", "ends")
@field("BuildSpec", "kelvin")
@field("BuildSpec", "seed")
@click.option("-o", "--output", type=NewFile(), required=True, help="An .xyz, .pdb, .sdf or .mol file.")
@with_local_shell
def build(smiles: tuple[str, ...], output: Path, shell: Shell, **options: Any) -> None:
    """Build a thermal coil from its repeat units' SMILES.

    \b
    polyrdm build '[*]CC([*])Cl' -n 170 --tacticity syndiotactic -o pvc.pdb
    polyrdm build '[*]CCO[*]' '[*]CC(C)O[*]' -n 30,20 --order block --ends '*O,*C' -o block.sdf
    """
    from polyrdm.building import polymer
    from polyrdm.progress_bar import progress_bar

    polymer.checked_format(output)
    with progress_bar("building") as progress:
        chain = polymer.build(smiles, progress=progress, **given(**options))
    chain.save(output)
    counts = {"formula": chain.name, "n_atoms": len(chain.numbers)}
    shell.show_result({"file": str(output), **counts, "seed": chain.seed, "warnings": chain.warnings})


@click.command()
@click.argument("polymer", nargs=-1, required=True)
@click.option("--name", help="Learn on the service, and keep the model there under this name.")
@click.option("-o", "--output", type=NewFile(), help="Or learn here, and write this file.")
@field("LearningSpec", "max_references")
@field("LearningSpec", "target_rmse")
@click.option("--base", metavar="MODEL", help="A learned model, whose references are used too.")
@click.option("--dataset", "datasets", multiple=True, help="References of your own, to use too.")
@click.option("--gpu", is_flag=True, envvar="POLYRDM_GPU", help="With -o: compute DFT by GPU4PySCF.")
@with_scf_level
@with_job_shell
def learn(
    polymer: tuple[str, ...],
    name: str | None,
    output: Path | None,
    gpu: bool,
    level: LevelOptions,
    shell: Shell,
    **options: Any,
) -> None:
    """Learn a polymer from a structure's file, or from its repeat units' SMILES.

    \b
    polyrdm learn chain.pdb --name rubber
    polyrdm learn '[*]CC([*])Cl' -o pvc.h5 --method pbe0 --basis def2-svp

    If it is stopped, `polyrdm jobs retry` goes on from there; with -o, the same command does.
    """
    fields = _subject(polymer, is_local=output is not None) | level.fields() | given(**options)
    if name is not None and output is None:
        shell.finish(shell.client.submit.learning(name, **fields))
    elif output is not None and name is None:
        from polyrdm import in_process

        shell.show_result(in_process.learn(output, gpu=gpu, **fields))
    else:
        raise InputError("--name", "give --name to learn on the service, or else -o to learn here")


def _subject(words: tuple[str, ...], is_local: bool) -> dict[str, Any]:
    """A file, an upload's id, or else SMILES, which hold no dot."""
    first, *others = words
    is_upload = not is_local and len(first) == 32 and set(first) <= set("0123456789abcdef")
    is_file = "*" not in first and "." in first
    return {"structure": first} if (is_upload or is_file) and not others else {"smiles": words}


COMMANDS = [build, learn]
