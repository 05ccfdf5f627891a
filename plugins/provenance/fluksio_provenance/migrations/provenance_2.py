"""Claims say whether a blob is shared, and lineage is indexed anew, with more roles."""

import sqlalchemy as sa
from alembic import op

revision = "provenance_2"
down_revision = "provenance_1"


def upgrade() -> None:
    shared: sa.Column[bool] = sa.Column(
        "shared", sa.Boolean(), nullable=False, server_default=sa.true()
    )
    op.add_column("artifact_claims", shared)
    op.execute("DELETE FROM linked_runs")
