"""The registry's tables. Times are seconds since 1970."""

import secrets
import time
from dataclasses import asdict
from typing import Any, ClassVar

from sqlalchemy import JSON, BigInteger, Dialect, Double, ForeignKey, Index, MetaData, TypeDecorator, text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from models_store.files import StoredFile

Json = dict[str, Any]
UNFINISHED = ("queued", "running")


def new_id() -> str:
    """Ids sort by age, so they also serve as the cursors of lists."""
    return f"{time.time_ns():016x}{secrets.token_hex(8)}"


class FileColumn(TypeDecorator[StoredFile]):
    impl = JSON(none_as_null=True)
    cache_ok = True

    def process_bind_param(self, value: StoredFile | None, dialect: Dialect) -> Json | None:
        return None if value is None else asdict(value)

    def process_result_value(self, value: Json | None, dialect: Dialect) -> StoredFile | None:
        return None if value is None else StoredFile(**value)


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        Json: JSON(none_as_null=True),
        list[Json]: JSON,
        list[str]: JSON,
        StoredFile: FileColumn,
        int: BigInteger,
        float: Double,
    }


class Registry(Base):
    """One row, whose id also marks the data folder that belongs to this database."""

    __tablename__ = "registry"

    id: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[str | None] = mapped_column(doc="of the service that was started last")


class Backup(Base):
    """One that is being made. Meanwhile, deleted files are held for it."""

    __tablename__ = "backups"

    id: Mapped[str] = mapped_column(primary_key=True)
    expires: Mapped[float]


class Named:
    """Something that users find by id, or by name in any letter case."""

    noun: ClassVar[str]

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    name: Mapped[str]
    key: Mapped[str] = mapped_column(unique=True, doc="the name in lower case")
    created: Mapped[float] = mapped_column(default=time.time)


class FamilyRecord(Named, Base):
    __tablename__ = "families"
    noun = "family"

    definition: Mapped[Json]


class DatasetRecord(Named, Base):
    """Its id is that of the job that made it."""

    __tablename__ = "datasets"
    noun = "dataset"

    family: Mapped[str] = mapped_column(doc="empty if it is of structures")
    level: Mapped[Json]
    description: Mapped[Json]
    file: Mapped[StoredFile]


class ModelRecord(Named, Base):
    """Its id is that of the job that trained it."""

    __tablename__ = "models"
    noun = "model"

    family: Mapped[str] = mapped_column(doc="empty if it is of structures")
    level: Mapped[Json]
    shipped: Mapped[bool] = mapped_column(default=False)
    info: Mapped[Json]
    history: Mapped[Json | None] = mapped_column(doc="what the registry that exported it knew of it")
    file: Mapped[StoredFile]
    sources: Mapped[list[TrainingSource]] = relationship(
        order_by="TrainingSource.position", cascade="all, delete-orphan"
    )
    evaluations: Mapped[list[Evaluation]] = relationship(
        order_by="Evaluation.id", cascade="all, delete-orphan"
    )

    @property
    def version(self) -> str:
        return self.file.sha256[:12]


class StructureRecord(Base):
    """An uploaded file of structures, as it was read and checked."""

    __tablename__ = "structures"
    noun = "structure"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    description: Mapped[Json]
    file: Mapped[StoredFile]
    created: Mapped[float] = mapped_column(default=time.time)

    @property
    def name(self) -> str:
        return self.id


class TrainingSource(Base):
    """A dataset that a model was trained on, and its size and checksum at that time."""

    __tablename__ = "training_sources"

    model_id: Mapped[str] = mapped_column(ForeignKey("models.id"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id"), index=True)
    name: Mapped[str]
    rows: Mapped[int]
    sha256: Mapped[str]


class Evaluation(Base):
    """A model's metrics on a dataset. Its id is that of its job; it outlives both job and dataset."""

    __tablename__ = "evaluations"

    id: Mapped[str] = mapped_column(primary_key=True)
    model_id: Mapped[str] = mapped_column(ForeignKey("models.id"), index=True)
    dataset_id: Mapped[str | None] = mapped_column(ForeignKey("datasets.id", ondelete="SET NULL"))
    metrics: Mapped[Json]


def _partial_index(name: str, condition: str, *columns: str) -> Index:
    return Index(f"ix_jobs_{name}", *columns, sqlite_where=text(condition), postgresql_where=text(condition))


class Job(Base):
    """A unit of work. One without a queue is a parent: its rows and their merge are jobs of their own."""

    __tablename__ = "jobs"
    __table_args__ = (
        Index("ix_jobs_dispatch", "status", "queue", "position", "id"),
        _partial_index("listed", "parent_id IS NULL", "id"),
        _partial_index("listed_by_kind", "parent_id IS NULL", "kind", "id"),
        _partial_index("listed_by_status", "parent_id IS NULL", "status", "id"),
        _partial_index("children", "parent_id IS NOT NULL", "parent_id", "status"),
        _partial_index("fingerprint", "fingerprint IS NOT NULL", "fingerprint"),
        _partial_index("makes", "makes IS NOT NULL", "makes"),
        _partial_index("expires", "expires IS NOT NULL", "expires"),
    )

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    kind: Mapped[str]
    label: Mapped[str]
    spec: Mapped[Json]
    spec_file: Mapped[StoredFile | None] = mapped_column(doc="the whole, if `spec` is only its summary")
    parent_id: Mapped[str | None] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"))
    position: Mapped[int] = mapped_column(default=0, doc="among its parent's rows; the lowest runs first")
    queue: Mapped[str | None]
    memory_bytes: Mapped[int] = mapped_column(default=0)
    disk_bytes: Mapped[int] = mapped_column(default=0)
    uses: Mapped[list[str]] = mapped_column(
        default=list, doc="ids of the structures, datasets and models that it reads"
    )
    makes: Mapped[str | None] = mapped_column(doc="the name that it reserves, such as dataset:pe7")
    fingerprint: Mapped[str | None] = mapped_column(doc="equal for jobs that give the same answer")

    status: Mapped[str] = mapped_column(default="queued")
    done: Mapped[int] = mapped_column(default=0)
    total: Mapped[int] = mapped_column(default=1)
    outlook: Mapped[Json | None] = mapped_column(doc="of a model that it is learning")
    result: Mapped[Json | None]
    result_file: Mapped[StoredFile | None] = mapped_column(doc="the whole, if `result` is only its summary")
    error: Mapped[Json | None]
    file: Mapped[StoredFile | None]
    expires: Mapped[float | None] = mapped_column(doc="when its file will be removed")
    expired: Mapped[bool] = mapped_column(default=False)

    lease: Mapped[str | None]
    lease_expires: Mapped[float | None]
    worker: Mapped[str | None]
    tries: Mapped[int] = mapped_column(default=0, doc="claims that count towards the cap")
    attempts: Mapped[list[Json]] = mapped_column(default=list, doc="those that have ended")

    created: Mapped[float] = mapped_column(default=time.time)
    started: Mapped[float | None]
    finished: Mapped[float | None]

    @property
    def ended(self) -> bool:
        return self.status not in UNFINISHED


class IdempotencyKey(Base):
    __tablename__ = "idempotency_keys"

    key: Mapped[str] = mapped_column(primary_key=True)
    request: Mapped[str] = mapped_column(doc="the checksum of the request that first used it")
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), index=True)


class Worker(Base):
    """A worker process that is alive. Those of one node share its memory and threads."""

    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    node: Mapped[str]
    queue: Mapped[str]
    memory_bytes: Mapped[int]
    crashes: Mapped[int] = mapped_column(default=0, doc="of its forerunners, until it has proved steady")
    expires: Mapped[float]
