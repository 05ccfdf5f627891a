"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "python_1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "code",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("digest"),
    )
