"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "usage_1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "node_usage",
        sa.Column("run_id", sa.Text(), primary_key=True),
        sa.Column("node", sa.Text(), primary_key=True),
        sa.Column("samples", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], ondelete="CASCADE"),
    )
