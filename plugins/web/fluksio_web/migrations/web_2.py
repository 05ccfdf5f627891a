"""Dashboards."""

import sqlalchemy as sa
from alembic import op

revision = "web_2"
down_revision = "web_1"


def upgrade() -> None:
    op.create_table(
        "dashboards",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("published", sa.Text(), nullable=True),
        sa.Column("draft", sa.Text(), nullable=True),
        sa.Column("updated_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
