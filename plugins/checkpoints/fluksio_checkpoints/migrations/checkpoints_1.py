"""The first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "checkpoints_1"
down_revision = None


def _create(name: str, *columns: sa.Column[Any]) -> None:
    op.create_table(
        name,
        sa.Column("run_id", sa.Text(), primary_key=True),
        sa.Column("node", sa.Text(), primary_key=True),
        *columns,
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], ondelete="CASCADE"),
    )


def upgrade() -> None:
    _create("checkpoints", sa.Column("state", sa.Text(), nullable=False))
    _create(
        "checkpoint_artifacts",
        sa.Column("first", sa.BigInteger(), primary_key=True),
        sa.Column("saved", sa.Text(), nullable=False),
    )
    _create(
        "inheritances",
        sa.Column("state", sa.Text()),
        sa.Column("finished", sa.Text()),
        sa.Column("saved", sa.Text(), nullable=False),
        sa.Column("emitted", sa.Text(), nullable=False),
    )
    _create(
        "inherited_chunks",
        sa.Column("path", sa.Text(), primary_key=True),
        sa.Column("first_step", sa.BigInteger(), primary_key=True),
        sa.Column("count", sa.Integer(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
    )
