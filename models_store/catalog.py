"""Families, datasets and models: finding, adding and deleting them."""

from collections.abc import Sequence

from pydantic_core import to_json
from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from models_store.errors import Conflict, NotFound
from models_store.files import Files
from models_store.store import Change
from models_store.tables import (
    UNFINISHED,
    DatasetRecord,
    FamilyRecord,
    Job,
    Json,
    ModelRecord,
    Named,
    StructureRecord,
    TrainingSource,
)
from polyrdm.errors import InputError, listed
from polyrdm.family import Family, builtin_families, family_from_json
from polyrdm.structure.ensemble import Ensemble
from polyrdm.subject import Subject


def lookup[N: Named](session: Session, table: type[N], name: str) -> N | None:
    """By id, or else by name in any letter case."""
    matches = session.scalars(select(table).where(or_(table.id == name, table.key == name.lower())))
    return min(matches, key=lambda record: record.id != name, default=None)


def find[N: Named](session: Session, table: type[N], name: str, field: str | None = None) -> N:
    if record := lookup(session, table, name):
        return record
    if job := _maker(session, reservation(table, name)):
        raise Conflict(field or table.noun, f"{name} is not ready; wait for job {job.id}")
    newest = session.scalars(select(table.name).order_by(table.id.desc()).limit(10)).all()
    known = f"the newest are {listed(newest)}" if newest else "there are none yet"
    raise NotFound(field or table.noun, f"there is no {table.noun} {name}; {known}")


def versions(session: Session, name: str) -> Sequence[ModelRecord]:
    """Of a shipped model, oldest first."""
    return session.scalars(
        select(ModelRecord).filter_by(name=name, shipped=True).order_by(ModelRecord.id)
    ).all()


def family(session: Session, name: str) -> Family:
    return parsed_family(find(session, FamilyRecord, name))


def structure(session: Session, structure_id: str) -> StructureRecord:
    if record := session.get(StructureRecord, structure_id):
        return record
    raise NotFound(
        "structure",
        f"there is no structure {structure_id}; POST /v1/structures uploads a file, and gives its id",
    )


def bound[S: Subject](session: Session, files: Files, spec: S) -> S:
    """A request with its uploads and any registered family at hand."""

    def ensemble(structure_id: str) -> Ensemble:
        from polyrdm.structure.stored import stored_ensemble

        return stored_ensemble(
            files.checked(structure(session, structure_id).file, f"structure {structure_id}")
        )

    return spec.bound(ensemble, family(session, spec.family) if spec.family else None)


def parsed_family(record: FamilyRecord) -> Family:
    return family_from_json(to_json(record.definition))


def is_registered(session: Session, candidate: Family) -> bool:
    """Whether this very family is known. Another one of the same name is a conflict."""
    if lookup(session, FamilyRecord, candidate.name) is None:
        return False
    if family(session, candidate.name).model_dump() != candidate.model_dump():
        raise Conflict("family", f"another family is registered as {candidate.name}; rename this one")
    return True


def add_family(session: Session, new: Family) -> None:
    if not is_registered(session, new):
        session.add(FamilyRecord(name=new.name, key=new.name.lower(), definition=new.model_dump(mode="json")))


def reservation(table: type[Named], name: str) -> str:
    """What a job that makes a dataset or model holds as `Job.makes`."""
    return f"{table.noun}:{name.lower()}"


def check_available(session: Session, job: Job) -> None:
    """Refuse a job whose name is taken, unless by the dataset that the job itself made or extends."""
    if job.makes is None:
        return
    noun, name = job.makes.split(":")
    record: Named | None = (
        lookup(session, DatasetRecord, name) if noun == "dataset" else lookup(session, ModelRecord, name)
    )
    if record and record.id not in (job.id, *job.uses):
        raise Conflict("name", f"a {noun} is already called {record.name}; choose another name, or delete it")
    if other := _maker(session, job.makes):
        raise Conflict("name", f"job {other.id} is at work on {noun} {name}; wait, or choose another name")


def is_taken(session: Session, table: type[Named], name: str) -> bool:
    return bool(lookup(session, table, name) or _maker(session, reservation(table, name)))


def _maker(session: Session, reserved: str) -> Job | None:
    return next(
        (job for job in session.scalars(select(Job).filter_by(makes=reserved)) if not job.ended), None
    )


def delete(change: Change, record: DatasetRecord | ModelRecord | StructureRecord) -> None:
    session = change.session
    if isinstance(record, ModelRecord) and record.shipped:
        raise Conflict("model", f"{record.name} ships with the program; only trained models can be deleted")
    trained = select(ModelRecord.name).join(TrainingSource).where(TrainingSource.dataset_id == record.id)
    if models := session.scalars(trained.distinct()).all():
        raise Conflict("dataset", f"{listed(models)} was trained on {record.name}; delete that model first")
    unfinished = select(Job.id, Job.uses).where(Job.status.in_(UNFINISHED), Job.parent_id.is_(None))
    for job_id, uses in session.execute(unfinished):
        if record.id in (job_id, *uses):
            raise Conflict(record.noun, f"job {job_id} uses {record.name}; wait for it, or cancel it")
    session.delete(record)
    change.discard(record.file)
    change.obsolete.append(change.files.downloads / record.id)


def delete_family(session: Session, record: FamilyRecord) -> None:
    """Files hold their own copy of it, so those of finished jobs still open."""
    if record.name in builtin_families():
        raise Conflict("family", f"{record.name} ships with the program; only added families can be deleted")
    for table in (DatasetRecord, ModelRecord):
        if user := session.scalar(select(table.name).filter_by(family=record.name).limit(1)):
            raise Conflict("family", f"{table.noun} {user} is of {record.name}; delete that first")
    of_family = Job.spec["family"].as_string() == record.name
    if job := session.scalar(select(Job).where(Job.status.in_(UNFINISHED), of_family).limit(1)):
        raise Conflict(
            "family", f"job {job.parent_id or job.id} uses {record.name}; wait for it, or cancel it"
        )
    # Another family may take the name, and must neither be answered with these jobs nor finish them.
    for job in session.scalars(select(Job).where(of_family)):
        job.fingerprint, job.uses = None, [*job.uses, record.id]
    session.delete(record)


def check_new_rows(files: Files, dataset: DatasetRecord, rows: Sequence[Json], field: str) -> None:
    """A repeated row would count twice in training, and flatter a score."""
    from polyrdm.dataset import Dataset  # Most workers' own processes never need the science.
    from polyrdm.dataset.sampling import subject_of

    with Dataset(files.checked(dataset.file, f"dataset {dataset.name}")) as held:
        known = {subject_of(held.structure(row)).model_dump_json() for row in range(len(held))}
    for number, row in enumerate(rows):
        if (
            Subject(**{name: row[name] for name in row.keys() & Subject.model_fields}).model_dump_json()
            in known
        ):
            raise InputError(
                field.format(number), f"it repeats a row that {dataset.name} already has; give a new one"
            )
