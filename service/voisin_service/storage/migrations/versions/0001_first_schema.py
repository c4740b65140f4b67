"""The first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    _create_datasets()
    _create_jobs()
    _create_models()
    _create_references()
    _create_batches()
    _create_keys()
    op.create_table("identity", sa.Column("id", sa.String, primary_key=True))


def _resource_columns() -> list[sa.Column[Any]]:
    return [
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("idempotency_key", sa.String, unique=True),
        sa.Column("fingerprint", sa.String),
    ]


def _create_datasets() -> None:
    op.create_table(
        "datasets",
        *_resource_columns(),
        sa.Column("name", sa.String),
        sa.Column("n_rows", sa.Integer, nullable=False),
        sa.Column("columns", sa.JSON, nullable=False),
        sa.Column("read_as", sa.JSON, nullable=False),
    )


def _create_jobs() -> None:
    op.create_table(
        "jobs",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("status", sa.String, nullable=False, index=True),
        sa.Column("progress", sa.Double, nullable=False),
        sa.Column("error", sa.String),
        sa.Column("tries", sa.Integer, nullable=False),
        sa.Column("begun_tries", sa.Integer, nullable=False),
        sa.Column("failed_tries", sa.Integer, nullable=False),
        sa.Column("leased_until", sa.DateTime),
    )


def _create_models() -> None:
    op.create_table(
        "models",
        *_resource_columns(),
        sa.Column("name", sa.String),
        sa.Column("version", sa.Integer),
        sa.Column("dataset_id", sa.String, sa.ForeignKey("datasets.id"), index=True),
        sa.Column("validation_dataset_id", sa.String, sa.ForeignKey("datasets.id"), index=True),
        sa.Column("request", sa.JSON, nullable=False),
        sa.Column("description", sa.JSON, nullable=False),
        sa.Column("fitted", sa.JSON),
        sa.Column("risk", sa.JSON),
        sa.Column("file", sa.String),
        sa.ForeignKeyConstraint(["id"], ["jobs.id"]),
        sa.UniqueConstraint("name", "version"),
    )


def _create_references() -> None:
    op.create_table(
        "names",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("last_version", sa.Integer, nullable=False),
    )
    op.create_table(
        "aliases",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("alias", sa.String, primary_key=True),
        sa.Column("model_id", sa.String, sa.ForeignKey("models.id"), nullable=False, index=True),
    )
    op.create_table(
        "pins",
        sa.Column("model_id", sa.String, sa.ForeignKey("models.id"), primary_key=True),
        sa.Column("ref", sa.String, primary_key=True),
        sa.Column("member_id", sa.String, sa.ForeignKey("models.id"), nullable=False, index=True),
    )


def _create_batches() -> None:
    op.create_table(
        "batches",
        *_resource_columns(),
        sa.Column("model_id", sa.String, nullable=False),
        sa.Column("dataset_id", sa.String, nullable=False),
        sa.Column("options", sa.JSON, nullable=False),
        sa.Column("n_rows", sa.Integer, nullable=False),
        sa.Column("chunk_rows", sa.Integer, nullable=False),
        sa.Column("result_id", sa.String),
        sa.ForeignKeyConstraint(["id"], ["jobs.id"]),
    )


def _create_keys() -> None:
    op.create_table(
        "keys",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("digest", sa.String, nullable=False, unique=True),
        sa.Column("role", sa.String, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("revoked_at", sa.DateTime),
    )
