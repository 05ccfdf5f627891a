"""Large histories, written through the engine's own store, since running them would take long."""

import random
from array import array
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from bench.engine import Engine
from fluksio_core import encoding
from fluksio_core.runs.history import History
from fluksio_core.runs.series import Points, SeriesWriter
from fluksio_core.runs.submissions import INSERT, new_id
from fluksio_core.store.database import Database, Row
from fluksio_core.store.tables import chunks, series


@contextmanager
def store_of(engine: Engine) -> Iterator[Database]:
    with closing(Database("", engine.folder / ".fluksio" / "fluksio.sqlite")) as database:
        yield database


def add_runs(database: Database, model_run: str, changes: Sequence[Row]) -> list[str]:
    """Add copies of a finished run. Each change gives `params` and `result`, and may give more."""
    model = History(database).row(model_run)
    rows = [
        model
        | change
        | {"id": new_id()}
        | {k: encoding.dump(change[k]) for k in ("params", "result")}
        for change in changes
    ]
    with database.write() as tx:
        tx.run_many(INSERT, rows)
    return [row["id"] for row in rows]


def noisy_curve(count: int) -> Points:
    """A falling loss between 0 and 2, with as many digits as a real one."""
    noise = random.Random(count).random
    return Points(
        array("q", range(count)),
        array("d", (1.8e9 + step / 997 for step in range(count))),
        array("d", (1 - step / count + noise() for step in range(count))),
    )


def add_series(database: Database, run_id: str, name: str, points: Points) -> None:
    add_series_to_all(database, [run_id], name, points)


def add_series_to_all(
    database: Database, ids: Sequence[str], name: str, points: Points, at_once: int = 0
) -> None:
    """`at_once` is how many points arrive between two writes."""
    writer, pieces, step = SeriesWriter(), [], at_once or len(points)
    for start in range(0, len(points), step):
        writer.add(points[start : start + step])
        pieces += writer.take_chunks()
    summary = writer.summary() | {"source_run": None, "source_name": None}
    keys = [{"run_id": run_id, "name": name} for run_id in ids]
    with database.write() as tx:
        tx.upsert(series, [key | summary for key in keys])
        tx.upsert(chunks, [key | piece for key in keys for piece in pieces])
