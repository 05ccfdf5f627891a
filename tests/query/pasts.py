"""Histories that are written straight into an engine's database, as any other process might."""

from contextlib import closing, contextmanager
from urllib.parse import urlencode

from bench.seeding import add_runs
from fluksio_core.store.database import Database

ECHO = "def process(x): return {'y': x}"


@contextmanager
def store(engine):
    url = getattr(engine, "database", "")
    with closing(Database(url, engine.home / "fluksio.sqlite")) as database:
        yield database


def echo_flow(engine):
    return engine.single(ECHO, ["y:json"], {"x:json": 0})


def past(engine, changes):
    """A new flow's name, and the ids of a finished run of it for each change to its row."""
    name = echo_flow(engine)
    model = engine.run(name)
    with store(engine) as database:
        ids = add_runs(database, model.id, [{"params": {}, "result": {}} | c for c in changes])
    engine.client.delete(model.id)
    return name, ids


def ask(engine, path, **query):
    return engine.http("GET", f"{path}?{urlencode(query)}")


def found(engine, flow, where="", **options):
    """The ids of a flow's runs that match, oldest first."""
    return [run["id"] for run in engine.client.runs(flow, 10_000, where=where, **options)][::-1]
