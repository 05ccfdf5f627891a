"""History survives upgrades, on either database."""

from dataclasses import replace

import pytest
from sqlalchemy import Column, MetaData, Table, Text, inspect, text

from fluksio_core.engine import Engine
from fluksio_core.errors import Conflict
from fluksio_core.hooks import hookimpl
from fluksio_core.interfaces import Tables
from fluksio_core.plugins import load_plugins
from fluksio_core.settings import Settings
from fluksio_core.store.database import Database
from fluksio_core.store.migrate import migrate, upgrade
from fluksio_core.store.tables import CORE_TABLES
from fluksio_web.api_tokens import ApiTokens
from fluksio_web.dashboards.store import Dashboards
from fluksio_web.storage import TABLES as WEB_TABLES
from harness import write_files

REVISION = """
    import sqlalchemy as sa
    from alembic import op
    revision, down_revision = %r, %r
    def upgrade():
        %s
"""
FIRST = REVISION % ("notes_1", None, "op.create_table('notes', sa.Column('body', sa.Text()))")
ADD_AUTHOR = "op.add_column('notes', sa.Column('author', sa.Text(), server_default='anon'))"


@pytest.fixture(params=["sqlite", "postgresql"])
def new_url(request, tmp_path_factory):
    if request.param == "postgresql":
        return request.getfixturevalue("new_postgresql")
    return lambda: f"sqlite:///{tmp_path_factory.mktemp('database')}/db"


def shape(database):
    found = inspect(database.engine)
    return {
        table: (
            {
                c["name"]: (str(c["type"]), c["nullable"], c["default"])
                for c in found.get_columns(table)
            },
            found.get_pk_constraint(table)["constrained_columns"],
            found.get_foreign_keys(table),
            found.get_unique_constraints(table),
            [
                index
                | {"dialect_options": {k: str(v) for k, v in index["dialect_options"].items()}}
                for index in found.get_indexes(table)
            ],
        )
        for table in found.get_table_names()
        if not table.startswith("alembic_version")
    }


def test_the_revisions_give_the_schema_that_a_new_database_gets(new_url, tmp_path):
    parts = [CORE_TABLES, *load_plugins().hook.tables()]
    created, upgraded = (Database(new_url(), tmp_path) for _ in range(2))
    migrate(created, parts)
    with upgraded.engine.connect() as connection:
        for part in parts:
            upgrade(connection, part)
    assert shape(upgraded) == shape(created)
    assert shape(created).keys() >= {"runs", "tokens", "code"}
    for database in (created, upgraded):
        database.close()


def test_tokens_from_before_dashboards_still_open_the_api(new_url, tmp_path):
    database = Database(new_url(), tmp_path)
    with database.engine.connect() as connection:
        upgrade(connection, replace(WEB_TABLES, head="web_1"))
    token = ApiTokens(database).mint("early")
    assert "dashboards" not in shape(database)

    migrate(database, [WEB_TABLES])

    assert ApiTokens(database).find(token)["name"] == "early"
    assert Dashboards(database).all() == []
    database.close()


class Notes:
    """A plugin with a table, at its first version or, given that revision's code, its second."""

    def __init__(self, folder, second=""):
        files, columns = {"notes_1.py": FIRST}, [Column("body", Text)]
        if second:
            files["notes_2.py"] = REVISION % ("notes_2", "notes_1", second)
            columns.append(Column("author", Text))
        write_files(folder, files)
        table = Table("notes", MetaData(), *columns)
        self._tables = Tables("notes", table.metadata, folder, head=f"notes_{len(files)}")

    @hookimpl
    def tables(self):
        return self._tables


@pytest.fixture
def query(new_url, tmp_path_factory):
    """Opens an engine with a version of the plugin, always on one database, and runs SQL there."""
    settings = Settings(tmp_path_factory.mktemp("home"), new_url(), executes="none")

    def run(sql, second=""):
        plugin = Notes(tmp_path_factory.mktemp("revisions"), second)
        with Engine(settings, [plugin]) as engine, engine.database.engine.connect() as connection:
            return [tuple(row) for row in connection.execute(text(sql))]

    run("INSERT INTO notes VALUES ('kept') RETURNING body")
    return run


def test_a_plugins_rows_survive_its_next_revision(query):
    assert query("SELECT * FROM notes", ADD_AUTHOR) == [("kept", "anon")]
    assert query("SELECT * FROM alembic_version_notes", ADD_AUTHOR) == [("notes_2",)]


def test_a_revision_that_fails_changes_nothing(query):
    with pytest.raises(ZeroDivisionError):
        query("SELECT 1", f"{ADD_AUTHOR}; 1 / 0")
    assert query("SELECT * FROM notes") == [("kept",)]


def test_a_newer_database_is_refused_untouched(query):
    query("SELECT 1", ADD_AUTHOR)
    with pytest.raises(Conflict, match=r"newer Fluksio \(its 'notes' tables are at notes_2"):
        query("DELETE FROM notes RETURNING body")
    assert query("SELECT * FROM notes", ADD_AUTHOR) == [("kept", "anon")]
