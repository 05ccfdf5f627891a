"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "images_1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "images",
        sa.Column("run_id", sa.Text(), primary_key=True),
        sa.Column("message", sa.Text(), primary_key=True),
        sa.Column("step", sa.BigInteger(), primary_key=True),
        sa.Column("ts", sa.Double(), nullable=False),
        sa.Column("reference", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], ondelete="CASCADE"),
    )
