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


def dataset_record(dataset_id: str, name: str, dataset: Dataset, file: StoredFile) -> DatasetRecord:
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


def add_imported(record: Base, family: Family | None, change: Change) -> None:
    if family:
        catalog.add_family(change.session, family)
    add(record, change)


def add_merged_dataset(record: DatasetRecord, row_ids: Sequence[str], change: Change) -> None:
    """The new file replaces the dataset's earlier one, and those of the rows."""
    if earlier := change.session.get(DatasetRecord, record.id):
        change.discard(earlier.file)
    add(record, change)
    discard_files(row_ids, change)


def add_round(parent_id: str, rows: Sequence[Job], outlook: Json, change: Change) -> None:
    parent = change.session.get_one(Job, parent_id)
    parent.total, parent.outlook = max((row.position + 1 for row in rows), default=parent.total), outlook
    change.session.add_all(rows)


def add_learned(dataset: DatasetRecord, model: ModelRecord, row_ids: Sequence[str], change: Change) -> None:
    """Its references become a dataset, under a name that is free."""
    session = change.session
    if catalog.is_taken(session, DatasetRecord, dataset.name):
        dataset.name = model.sources[0].name = dataset.key = dataset.id
    parent = session.get_one(Job, model.id)
    parent.done, parent.outlook = parent.total, None
    add(dataset, change)
    session.flush()
    add(model, change)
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
