"""The tables of the database. A change here needs a migration."""

import secrets
import time
from datetime import UTC, datetime
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    MetaData,
    String,
    TypeDecorator,
    UniqueConstraint,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

Json = dict[str, Any]


def new_id(prefix: str) -> str:
    """An id that sorts by time of creation, which gives lists and the queue their order."""
    return f"{prefix}_{time.time_ns() // 1000:014x}{secrets.token_hex(5)}"


def now() -> datetime:
    return datetime.now(UTC)


class UtcDateTime(TypeDecorator[datetime]):
    """A time in UTC. It is stored with no zone, so that no server converts it."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Text(TypeDecorator[str]):
    """Any text that a client may send. PostgreSQL refuses NUL, even in a comparison."""

    impl = String
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\N{REPLACEMENT CHARACTER}")


class Record(DeclarativeBase):
    # Migrations can only alter a constraint that has a name.
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map: ClassVar = {str: Text, datetime: UtcDateTime, Json: JSON, list[Json]: JSON}


class Resource(Record):
    """What a POST creates. It remembers that request's key, to answer a repeat of it."""

    __abstract__ = True

    id: Mapped[str] = mapped_column(primary_key=True)
    created_at: Mapped[datetime] = mapped_column(default=now)
    idempotency_key: Mapped[str | None] = mapped_column(unique=True)
    fingerprint: Mapped[str | None]


class DatasetRecord(Resource):
    __tablename__ = "datasets"

    name: Mapped[str | None]
    n_rows: Mapped[int]
    columns: Mapped[list[Json]]
    read_as: Mapped[Json]

    @property
    def file(self) -> str:
        return self.file_of(self.id)

    @staticmethod
    def file_of(dataset_id: str) -> str:
        return f"datasets/{dataset_id}.parquet"


class JobRecord(Record):
    """Background work, under the id of the resource that it makes."""

    __tablename__ = "jobs"

    id: Mapped[str] = mapped_column(primary_key=True)
    status: Mapped[str] = mapped_column(index=True)
    progress: Mapped[float] = mapped_column(default=0.0)
    error: Mapped[str | None]
    tries: Mapped[int] = mapped_column(default=0)
    begun_tries: Mapped[int] = mapped_column(default=0)
    failed_tries: Mapped[int] = mapped_column(default=0)
    leased_until: Mapped[datetime | None]


class NameRecord(Record):
    """A model name. It outlives its models, so that no version number is used twice."""

    __tablename__ = "names"

    name: Mapped[str] = mapped_column(primary_key=True)
    last_version: Mapped[int]


class ModelRecord(Resource):
    __tablename__ = "models"
    __table_args__ = (UniqueConstraint("name", "version"),)

    id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), primary_key=True)
    name: Mapped[str | None]
    version: Mapped[int | None]
    # None for a model that was imported.
    dataset_id: Mapped[str | None] = mapped_column(ForeignKey("datasets.id"), index=True)
    validation_dataset_id: Mapped[str | None] = mapped_column(ForeignKey("datasets.id"), index=True)
    request: Mapped[Json]
    description: Mapped[Json]
    fitted: Mapped[Json | None]
    risk: Mapped[Json | None]
    file: Mapped[str | None]

    job: Mapped[JobRecord] = relationship(lazy="joined", cascade="all")
    aliases: Mapped[list["AliasRecord"]] = relationship(
        lazy="selectin", order_by="AliasRecord.alias"
    )
    pins: Mapped[list["PinRecord"]] = relationship(
        lazy="selectin", foreign_keys="PinRecord.model_id", cascade="all, delete-orphan"
    )

    @property
    def label(self) -> str:
        return f"{self.id} ({self.name}@{self.version})" if self.name else self.id


class AliasRecord(Record):
    __tablename__ = "aliases"

    name: Mapped[str] = mapped_column(primary_key=True)
    alias: Mapped[str] = mapped_column(primary_key=True)
    model_id: Mapped[str] = mapped_column(ForeignKey("models.id"), index=True)


class PinRecord(Record):
    """The stored model that a member's reference meant when its aggregate was requested."""

    __tablename__ = "pins"

    model_id: Mapped[str] = mapped_column(ForeignKey("models.id"), primary_key=True)
    ref: Mapped[str] = mapped_column(primary_key=True)
    member_id: Mapped[str] = mapped_column(ForeignKey("models.id"), index=True)


class BatchRecord(Resource):
    """The scoring of a dataset. Once it has ended, it keeps nothing that it names from deletion."""

    __tablename__ = "batches"

    id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), primary_key=True)
    model_id: Mapped[str]
    dataset_id: Mapped[str]
    options: Mapped[Json]
    n_rows: Mapped[int]
    chunk_rows: Mapped[int]
    result_id: Mapped[str | None]

    job: Mapped[JobRecord] = relationship(lazy="joined", cascade="all")


class StreamRecord(Resource):
    __tablename__ = "streams"

    name: Mapped[str] = mapped_column(unique=True)
    request: Mapped[Json]
    # The id of the stored model that each member's reference meant.
    pinned: Mapped[Json]
    layout: Mapped[Json]
    n_rows: Mapped[int] = mapped_column(BigInteger, default=0)
    n_series: Mapped[int] = mapped_column(default=0)
    # Counts the writes.
    revision: Mapped[int] = mapped_column(BigInteger, default=0)


class _OfSeries(Record):
    __abstract__ = True

    stream_id: Mapped[str] = mapped_column(
        ForeignKey("streams.id"), primary_key=True, sort_order=-1
    )
    # In the order of its characters' codes, whatever the database's language.
    series: Mapped[str] = mapped_column(
        Text().with_variant(Text(collation="C"), "postgresql"), primary_key=True, sort_order=-1
    )


class SeriesRecord(_OfSeries):
    """The head of one series of a stream. One that has no `series` column has one, named ""."""

    __tablename__ = "stream_series"

    # The stream's, when this series was last written.
    revision: Mapped[int] = mapped_column(BigInteger)
    n_rows: Mapped[int] = mapped_column(BigInteger)
    free_from: Mapped[float] = mapped_column(Double)
    weights: Mapped[Json]
    learned: Mapped[bytes]


class BlockRecord(_OfSeries):
    """Some rows of a series. They are here and not in a file, so that one commit holds them."""

    __tablename__ = "stream_blocks"

    until: Mapped[float] = mapped_column(Double, primary_key=True)
    data: Mapped[bytes]


class IdentityRecord(Record):
    """The one row that tells this database from any other."""

    __tablename__ = "identity"

    id: Mapped[str] = mapped_column(primary_key=True)


class KeyRecord(Record):
    """An API key's hash. Revoked keys stay, so that revoking the last does not open the service."""

    __tablename__ = "keys"

    id: Mapped[str] = mapped_column(primary_key=True)
    digest: Mapped[str] = mapped_column(unique=True)
    role: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now)
    revoked_at: Mapped[datetime | None]
