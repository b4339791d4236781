"""CSV: a row for each frame, or the fitted charge of each atom."""

import csv
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from polyrdm.downloads.limits import NO_CHARGES
from polyrdm.downloads.selection import Selection
from polyrdm.errors import InputError
from polyrdm.structure.groups import equivalent_atoms
from polyrdm.table import columns
from polyrdm.types import Floats


def write_frames(selection: Selection, path: Path) -> None:
    found = columns(selection.file.summary)
    names = [".".join(map(str, (name, *k))) for name, own in found.items() for k in np.ndindex(own.shape[1:])]
    rows = ([cell for own in found.values() for cell in own[row].ravel().tolist()] for row in selection.rows)
    _write(path, names, ([cell if cell == cell else "" for cell in row] for row in rows))


def write_charges(selection: Selection, path: Path) -> None:
    structure, level = selection.file.frames.structure, selection.file.level
    residues, (charges, spreads) = structure.residues, mean_charges(selection)
    names = np.take(residues.names, residues.of_atoms) if residues else [""] * len(charges)
    cells = zip(structure.elements, names, equivalent_atoms(structure), charges, spreads, strict=True)
    rows = ([atom, *own[:3], f"{own[3]:.6f}", f"{own[4]:.6f}", level] for atom, own in enumerate(cells))
    _write(path, ["atom", "element", "residue", "class", "charge", "deviation", "level"], rows)


def mean_charges(selection: Selection) -> tuple[Floats, Floats]:
    """[atoms], over the chosen frames and any equivalent atoms, and their standard deviations."""
    file = selection.file
    every = file.summary.get("esp_charges")
    rows = [every[row] for row in selection.rows] if every and file.frames.is_batch else [every]
    if not (rows := list(filter(None, rows))):
        raise InputError("format", NO_CHARGES)
    charges = np.array(rows)
    classes = (
        equivalent_atoms(file.frames.structure) if selection.options.equivalent else np.arange(len(rows[0]))
    )
    mean, square = (
        (np.bincount(classes, each.mean(axis=0)) / np.bincount(classes))[classes]
        for each in (charges, charges**2)
    )
    # Six decimals that still sum to zero, since force fields check that.
    steps = np.round(1e6 * mean)
    steps[np.argsort(-abs(steps), kind="stable")[: int(abs(steps.sum()))]] -= np.sign(steps.sum())
    return steps / 1e6, np.sqrt((square - mean**2).clip(0))


def _write(path: Path, names: list[str], rows: Iterable[list[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([names, *rows])
