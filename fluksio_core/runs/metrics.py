"""Reads a run's series back."""

from collections.abc import Iterable, Iterator

from sqlalchemy import bindparam, select

from fluksio_core.runs.history import match_name
from fluksio_core.runs.series import Points, unpack
from fluksio_core.store.database import Database, Row
from fluksio_core.store.tables import chunks, runs, series

PAGE = 16
SERIES = select(series).where(series.c.run_id == bindparam("run")).order_by(series.c.name)
OF_SERIES = select(chunks.c.first_step, chunks.c["count"]).order_by(chunks.c.first_step)
OF_SERIES = OF_SERIES.where(chunks.c.run_id == bindparam("run"), chunks.c.name == bindparam("name"))
OUTLINES = OF_SERIES.add_columns(chunks.c.outline)
CHUNK = OF_SERIES.add_columns(chunks.c.data).where(chunks.c.first_step == bindparam("step"))
CHUNKS = OF_SERIES.add_columns(chunks.c.data).where(chunks.c.first_step > bindparam("after"))
CHUNKS = CHUNKS.limit(PAGE)
ALL_NAMES = select(series.c.name).distinct()
FLOW_NAMES = ALL_NAMES.join(runs, runs.c.id == series.c.run_id)
FLOW_NAMES = FLOW_NAMES.where(runs.c.flow == bindparam("flow"))


def stored_at(summary: Row) -> Row:
    """A cached node's series is a link to the run that recorded it."""
    run_id = summary["source_run"] or summary["run_id"]
    return {"run": run_id, "name": summary["source_name"] or summary["name"]}


class Metrics:
    def __init__(self, database: Database) -> None:
        self._database = database

    def summaries(self, run: Row, name: str = "") -> list[Row]:
        """The run's series, or the one that a full or bare name means."""
        found = {row["name"]: row for row in self._database.all(SERIES, run=run["id"])}
        if not name:
            return list(found.values())
        match = match_name(name, run["flow"], found)
        return [found[match]] if match else []

    def points(self, summary: Row, stride: int = 1) -> Iterator[Points]:
        """A series in pieces, so that a long one is never in memory whole."""
        return unpack(self._chunks(summary), stride)

    def outlines(self, summary: Row) -> list[Row]:
        """Each chunk of a series without its points: `first_step`, `count` and `outline`."""
        return self._database.all(OUTLINES, **stored_at(summary))

    def chunk(self, summary: Row, first_step: int) -> Points:
        rows = self._database.all(CHUNK, step=first_step, **stored_at(summary))
        return next(unpack(rows), Points())

    def whole(self, run: Row, name: str) -> Points:
        points = Points()
        for summary in self.summaries(run, name):
            for part in self.points(summary):
                points.extend(part)
        return points

    def names(self, of_runs: Iterable[Row] | None = None, flow: str = "") -> list[str]:
        rows: Iterable[Row]
        if of_runs is not None:
            rows = (summary for run in of_runs for summary in self.summaries(run))
        else:
            rows = self._database.all(FLOW_NAMES if flow else ALL_NAMES, flow=flow)
        return sorted({row["name"] for row in rows})

    def _chunks(self, summary: Row) -> Iterator[Row]:
        after = -1
        while True:
            page = self._database.all(CHUNKS, after=after, **stored_at(summary))
            yield from page
            if len(page) < PAGE:
                return
            after = page[-1]["first_step"]
