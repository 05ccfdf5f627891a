"""Tells PostgreSQL's planner when a small table has grown.

A prepared statement that was planned for a small table reads all of it, until the table is next
analysed. Autovacuum sees to that only once a minute, and a sweep fills a table in seconds.
"""

from collections.abc import Iterable

from sqlalchemy import text

from fluksio_core.interfaces import Tables
from fluksio_core.store.database import Database

# From about a thousand pages on, the plans use the indexes, however much more there is.
MORE_PAGES = "relpages < 1000 AND pg_relation_size(oid) / 8192 > 4 * relpages + 32"
# An analysis during a large insert counts its pages, but none of its rows.
MORE_ROWS = "pg_stat_get_live_tuples(oid) > 4 * reltuples + 1000"
OUTGROWN = text(
    "SELECT CAST(CAST(oid AS regclass) AS text) AS name FROM pg_class"
    f" WHERE relname = ANY(:names) AND pg_table_is_visible(oid) AND ({MORE_PAGES} OR {MORE_ROWS})"
)


def analyse_outgrown(database: Database, tables: Iterable[Tables]) -> None:
    names = [name for some in tables for name in some.metadata.tables]
    for table in database.all(OUTGROWN, names=names):
        with database.write() as tx:
            tx.command(f"ANALYZE (SKIP_LOCKED) {table['name']}")
