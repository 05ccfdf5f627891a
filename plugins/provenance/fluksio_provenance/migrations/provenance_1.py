"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "provenance_1"
down_revision = None


def _run_id(*, key: bool = True) -> sa.Column[str]:
    owner = sa.ForeignKey("runs.id", ondelete="CASCADE")
    return sa.Column("run_id", sa.Text(), owner, primary_key=key, nullable=False)


def upgrade() -> None:
    op.create_table(
        "environments",
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("body", sa.Text(), nullable=False),
    )
    op.create_table(
        "observations",
        _run_id(),
        sa.Column("node", sa.Text(), primary_key=True),
        sa.Column("dependencies", sa.Text(), nullable=False),
    )
    op.create_table("reproductions", _run_id(), sa.Column("original", sa.Text(), nullable=False))
    op.create_index("reproductions_by_original", "reproductions", ["original"])
    op.create_table(
        "artifact_links",
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("made", sa.Boolean(), primary_key=True),
        sa.Column("seq", sa.BigInteger(), primary_key=True),
        _run_id(key=False),
        sa.Column("roles", sa.Text(), nullable=False),
    )
    op.create_index("artifact_links_by_run", "artifact_links", ["run_id"])
    op.create_table("linked_runs", _run_id())
    op.create_table(
        "artifact_claims",
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("claimed_at", sa.Double(), nullable=False),
    )
