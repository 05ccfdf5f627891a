"""A flow remembers the version of its last discarded draft."""

import sqlalchemy as sa
from alembic import op

revision = "core_2"
down_revision = "core_1"


def upgrade() -> None:
    op.add_column("flows", sa.Column("discarded", sa.Integer(), nullable=True))
