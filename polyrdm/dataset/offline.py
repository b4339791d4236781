"""Computing exported geometries into a folder with a file for each row, and merging that folder."""

from pathlib import Path

from pydantic import ValidationError

from polyrdm.dataset import Dataset, merge_datasets, write_dataset
from polyrdm.dataset.sampling import Geometries, subject_of
from polyrdm.errors import InputError, listed
from polyrdm.reference import run_reference


def read_geometries(path: Path) -> Geometries:
    try:
        return Geometries.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise InputError(
            str(path), f"{InputError.described(error.errors()[0])}; give the answer of POST /v1/geometries"
        ) from None


def compute_row(plan: Geometries, row: int, folder: Path) -> str:
    """Says what was done."""
    if _is_finished(plan, row, folder):
        return "already computed"
    path, structure = _path(folder, row), plan.rows[row].frames(plan.family).only()
    reference = run_reference(structure, plan.level, plan.cumulant_range, log=path.with_suffix(".log"))
    write_dataset(path, [reference])
    return f"{reference.energy:.8f} Eh"


def merge_rows(plan: Geometries, folder: Path, target: Path, partial: bool) -> int:
    """Returns the number of rows merged."""
    finished = {row: _path(folder, row) for row in range(len(plan.rows)) if _is_finished(plan, row, folder)}
    if (missing := [row for row in range(len(plan.rows)) if row not in finished]) and not partial:
        raise InputError(
            str(folder),
            f"{len(missing)} rows are missing, beginning with {listed(missing[:10])}; "
            "compute them, or give --partial",
        )
    merge_datasets(target, finished.values())
    return len(finished)


def _path(folder: Path, row: int) -> Path:
    return folder / f"row-{row:05}.h5"


def _is_finished(plan: Geometries, row: int, folder: Path) -> bool:
    if not (path := _path(folder, row)).exists():
        return False
    try:
        with Dataset(path) as stored:
            found, wanted = stored.structure(0), plan.rows[row].frames(plan.family).only()
            same = (stored.level, stored.cumulant_range) == (
                plan.level.covering(wanted.species),
                plan.cumulant_range,
            )
    except InputError as error:
        raise InputError(str(path), error.message) from None
    if not (same and subject_of(found) == subject_of(wanted)):
        raise InputError(
            str(path), "it belongs to other geometries; give each file of geometries its own folder"
        )
    return True
