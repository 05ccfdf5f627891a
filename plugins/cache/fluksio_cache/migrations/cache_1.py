"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "cache_1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "cache_entries",
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("node", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("arguments", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("series", sa.Text(), nullable=False),
        sa.Column("parts", sa.Text(), nullable=False),
        sa.Column("dependencies", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("run_id", "node"),
    )
    op.create_index(
        "cache_by_arguments", "cache_entries", ["arguments", "created_at"], unique=False
    )
    op.create_index("cache_by_key", "cache_entries", ["key", "created_at"], unique=False)
    op.create_index("cache_by_node", "cache_entries", ["node", "created_at"], unique=False)
