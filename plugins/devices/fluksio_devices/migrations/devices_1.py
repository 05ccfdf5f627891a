"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "devices_1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "worker_tokens",
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("hash"),
    )
