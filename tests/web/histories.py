"""Short ways to make a history of runs, and to ask about it."""

from contextlib import closing
from urllib.parse import urlencode

from fluksio_core.runs.history import History
from fluksio_core.runs.submissions import INSERT, new_id
from fluksio_core.store.database import Database
from harness import PATIENCE

ECHO = "def process(x): return {'y': x}"


def get(engine, path, **query):
    reply = engine.http("GET", f"{path}?{urlencode(query)}")
    assert reply.status == 200, reply.body
    return reply.json


def echoes(engine, values):
    """A new flow's name, and a finished run for each value, which is its input and its result."""
    name = engine.single(ECHO, ["y:json"], {"x:json": 0})
    return name, sweep(engine, name, [{"params": {"x": value}} for value in values])


def sweep(engine, name, entries):
    return [run.wait(PATIENCE) for run in engine.client.sweep(name, entries)]


def copies(engine, run, count):
    """Add more runs like a finished one than a test has time to execute."""
    with closing(Database(engine.database, engine.home / "fluksio.sqlite")) as database:
        model = History(database).row(run.id)
        rows = [model | {"id": new_id()} for _ in range(count)]
        with database.write() as tx:
            tx.run_many(INSERT, rows)
    return [row["id"] for row in rows]
