"""The first schema."""

import sqlalchemy as sa
from alembic import op

from fluksio_query.triggers import follow_runs

revision = "query_1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "query_annotations",
        sa.Column("run_id", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("tags", sa.Text(), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], ondelete="CASCADE"),
    )
    op.create_table(
        "query_due",
        sa.Column("seq", sa.BigInteger(), primary_key=True),
        sa.Column("mark", sa.BigInteger(), primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "query_paths",
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("number", sa.Integer(), nullable=False, unique=True),
        sa.Column("kinds", sa.Integer(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
    )
    place = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "query_cells",
        sa.Column("place", place, primary_key=True, autoincrement=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        *(sa.Column(f"c{slot}", sa.LargeBinary()) for slot in range(128)),
    )
    op.create_index("query_cells_by_run", "query_cells", ["seq"])
    follow_runs(op.get_bind())
