"""Streams."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "streams",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("idempotency_key", sa.String, unique=True),
        sa.Column("fingerprint", sa.String),
        sa.Column("name", sa.String, nullable=False, unique=True),
        sa.Column("request", sa.JSON, nullable=False),
        sa.Column("pinned", sa.JSON, nullable=False),
        sa.Column("layout", sa.JSON, nullable=False),
        sa.Column("n_rows", sa.BigInteger, nullable=False),
        sa.Column("n_series", sa.Integer, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "stream_series",
        *_series_columns(),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("n_rows", sa.BigInteger, nullable=False),
        sa.Column("free_from", sa.Double, nullable=False),
        sa.Column("weights", sa.JSON, nullable=False),
        sa.Column("learned", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "stream_blocks",
        *_series_columns(),
        sa.Column("until", sa.Double, primary_key=True),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )


def _series_columns() -> list[sa.Column[Any]]:
    in_code_order = sa.String().with_variant(sa.String(collation="C"), "postgresql")
    return [
        sa.Column("stream_id", sa.String, sa.ForeignKey("streams.id"), primary_key=True),
        sa.Column("series", in_code_order, primary_key=True),
    ]
