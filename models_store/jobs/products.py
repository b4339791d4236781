"""What finished jobs add to the registry. The functions that take a `Change` serve as `Outcome.register`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sqlalchemy import select

from models_store import catalog
from models_store.files import StoredFile
from models_store.jobs import lifecycle
from models_store.store import Change
from models_store.tables import Base, DatasetRecord, Job, Json, ModelRecord, TrainingSource
from polyrdm.family import Family

if TYPE_CHECKING:
    from polyrdm.dataset import Dataset


def dataset_record(dataset_id: str, name: str, dataset: "Dataset", file: StoredFile) -> DatasetRecord:
    parts = [
        {"sequence": part.sequence, "rows": len(part), "n_orbitals": int(part.sizes.sum())}
        | ({} if dataset.family else {"formula": part.structure.name})
        for part in dataset.parts
    ]
    description = {
        "rows": len(dataset),
        "parts": parts,
        "cumulant_range": dataset.cumulant_range,
        "program": dataset.program,
    }
    return DatasetRecord(
        id=dataset_id,
        name=name,
        key=name.lower(),
        family=dataset.family.name if dataset.family else "",
        level=dataset.level.model_dump(),
        description=description,
        file=file,
    )


def model_record(name: str, info: Json, file: StoredFile, datasets: Sequence[DatasetRecord]) -> ModelRecord:
    sources = [
        TrainingSource(
            position=position,
            dataset_id=dataset.id,
            name=dataset.name,
            rows=dataset.description["rows"],
            sha256=dataset.file.sha256,
        )
        for position, dataset in enumerate(datasets)
    ]
    family, level = info["family"]["name"] if info["family"] else "", info["level"]
    return ModelRecord(
        name=name, key=name.lower(), family=family, level=level, info=info, file=file, sources=sources
    )


def add(record: Base, change: Change) -> None:
    change.session.merge(record)


def add_imported_dataset(record: DatasetRecord, family: Family | None, change: Change) -> None:
    if family:
        catalog.add_family(change.session, family)
    add(record, change)


def add_merged_dataset(record: DatasetRecord, row_ids: Sequence[str], change: Change) -> None:
    """The new file replaces the dataset's earlier one, and those of the rows."""
    if earlier := change.session.get(DatasetRecord, record.id):
        change.discard(earlier.file)
    add(record, change)
    discard_files(row_ids, change)


def discard_files(row_ids: Sequence[str], change: Change) -> None:
    for row in change.session.scalars(select(Job).where(Job.id.in_(row_ids))):
        change.discard(row.file)
        row.file = row.expires = None


def recompute_rows(row_ids: Sequence[str], change: Change) -> None:
    for row in change.session.scalars(select(Job).where(Job.id.in_(row_ids))).all():
        change.discard(row.file)
        row.file = row.result = row.finished = row.expires = None
        row.attempts = [*row.attempts[:-1], row.attempts[-1] | {"error": "its stored file was damaged"}]
        change.session.get_one(Job, row.parent_id).done -= 1
        lifecycle.try_again(change, row, "its stored file was damaged")
