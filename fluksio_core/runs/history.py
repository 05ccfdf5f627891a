"""Reads runs back. Wherever an id is taken, any unique prefix of one will do."""

import json
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from itertools import zip_longest
from typing import Any

from sqlalchemy import ColumnElement, Select, bindparam, case, func, select

from fluksio_core.encoding import Json
from fluksio_core.errors import Invalid, NotFound, listing
from fluksio_core.store.database import Database, Row
from fluksio_core.store.tables import flows, run_nodes, runs

PENDING = ("queued", "running")
STATUSES = (*PENDING, "ok", "error", "cancelled", "abandoned")
SHOWN = (
    *("id", "flow", "status", "status_reason", "cause", "params_digest", "origin_commit"),
    *("code_digest", "seed", "group_id", "parent_id", "actor", "flow_version"),
)
FILTERS: dict[str, ColumnElement[bool]] = {
    "flow": runs.c.flow == bindparam("flow"),
    "status": runs.c.status == bindparam("status"),
    "group": runs.c.group_id == bindparam("group"),
    "since": runs.c.created_at >= bindparam("since"),
    "before": runs.c.created_at < bindparam("before"),
}
RUN = select(runs).where(runs.c.id == bindparam("id"))
WHOLE = select(runs)
WITH_FLOW = select(flows.c.name).where(flows.c.name == bindparam("flow"))
# A list of ids is read in pieces, since a statement takes only so many values.
SLOTS = [f"slot_{number}" for number in range(100)]
EXISTS = select(runs.c.id).where(runs.c.id == bindparam("id"))
NODES = select(*(column for column in run_nodes.columns if column.name != "outputs"))
NODES = NODES.where(run_nodes.c.run_id == bindparam("id")).order_by(run_nodes.c.position)
OVERVIEW = select(
    runs.c.flow,
    func.count().label("runs"),
    *(func.count(case((runs.c.status == status, 1))).label(status) for status in PENDING),
    func.max(runs.c.created_at).label("last_created_at"),
).group_by(runs.c.flow)


@cache
def _starting_with(name: str) -> Select[Any]:
    column = runs.c[name]
    within = column.between(bindparam("low"), bindparam("high"))
    return select(column.label("id")).where(within).distinct().limit(2)


@cache
def _page(filters: tuple[str, ...], results: bool) -> Select[Any]:
    columns = [column for column in runs.columns if results or column.name != "result"]
    newest = (
        select(*columns).where(*(FILTERS[name] for name in filters)).order_by(runs.c.seq.desc())
    )
    return newest.limit(bindparam("limit")).offset(bindparam("offset"))


def among(column: ColumnElement[Any]) -> ColumnElement[bool]:
    """Whether a column has one of the values that `in_slots` gives."""
    return column.in_([bindparam(slot) for slot in SLOTS])


def in_slots(values: Sequence[Any]) -> Iterator[Row]:
    for start in range(0, len(values), len(SLOTS)):
        yield dict(zip_longest(SLOTS, values[start : start + len(SLOTS)]))


@cache
def _among(statement: Select[Any], column: str) -> Select[Any]:
    return statement.where(among(runs.c[column]))


def rows_among(
    database: Database, statement: Select[Any], column: str, values: Sequence[Any]
) -> Iterator[Row]:
    """What a lasting statement selects of the runs that have one of some values in a column."""
    for slots in in_slots(values):
        yield from database.all(_among(statement, column), **slots)


def iso(moment: float | None) -> str | None:
    if moment is None:
        return None
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="microseconds")[:-6] + "Z"


def duration_ms(row: Row) -> float:
    started, finished = row["started_at"], row["finished_at"]
    return round((finished - started) * 1000, 3) if started and finished else 0.0


def present(row: Row, *, results: bool = False) -> Json:
    shown = {name: row[name] for name in SHOWN} | {
        "params": json.loads(row["params"]),
        "labels": json.loads(row["labels"]),
        "draft": bool(row["draft"]),
        "no_cache": bool(row["no_cache"]),
        "created_at": iso(row["created_at"]),
        "started_at": iso(row["started_at"]),
        "finished_at": iso(row["finished_at"]),
        "duration_ms": duration_ms(row),
    }
    return shown | {"result": json.loads(row["result"])} if results else shown


def match_name(wanted: str, flow: str, names: Collection[str]) -> str | None:
    """The name among a run's series or artifacts that a full or a bare name means."""
    return next((name for name in (wanted, f"{flow}.{wanted}") if name in names), None)


class History:
    def __init__(self, database: Database) -> None:
        self._database = database

    def row(self, run_id: str) -> Row:
        row = self._database.one(RUN, id=run_id)
        if row is None and (full := self._complete("id", run_id, "run")):
            row = self._database.one(RUN, id=full)
        if row is None:
            raise NotFound(f"There is no run '{run_id}'. `fluksio runs` lists the latest.")
        return row

    def rows(self, ids: Sequence[str], *, missing_ok: bool = False) -> Iterator[Row]:
        """Any number of runs, in the order given."""
        for start in range(0, len(ids), len(SLOTS)):
            some = ids[start : start + len(SLOTS)]
            found = {row["id"]: row for row in rows_among(self._database, WHOLE, "id", some)}
            for run_id in some:
                try:
                    yield found.get(run_id) or self.row(run_id)
                except NotFound:
                    if not missing_ok:
                        raise

    def flow_deleted(self, row: Row) -> bool:
        return self._database.one(WITH_FLOW, flow=row["flow"]) is None

    def complete_group(self, group: str) -> str:
        """For a filter, where a sweep that does not exist matches nothing."""
        return self._complete("group_id", group, "sweep") or group

    def group_id(self, group: str) -> str:
        if full := self._complete("group_id", group, "sweep"):
            return full
        raise NotFound(f"There is no sweep '{group}'. `fluksio runs` shows each run's sweep.")

    def _complete(self, column: str, prefix: str, what: str) -> str | None:
        found = self._database.all(_starting_with(column), low=prefix, high=prefix + "g")
        ids: list[str] = [row["id"] for row in found if prefix and row["id"].startswith(prefix)]
        if len(ids) > 1:
            raise Invalid(f"More than one {what} starts with '{prefix}'. Give more of the id.")
        return ids[0] if ids else None

    def detail(self, row: Row) -> Json:
        """A run in full. Its row was read first, so if that is final, all the rest is too."""
        nodes = [] if row["started_at"] is None else self._database.all(NODES, id=row["id"])
        artifacts = []
        for node in nodes:
            del node["run_id"], node["position"]
            node["started_at"] = iso(node["started_at"])
            if (listed := node.pop("artifacts")) != "[]":
                artifacts += json.loads(listed)
            if (notes := node.pop("notes")) != "{}":
                node |= json.loads(notes)
                if "cached_series" in node:
                    node["curve_note"] = self.curve_note(node["cached_from"])
        details = {"result": json.loads(row["result"]), "nodes": nodes, "artifacts": artifacts}
        return present(row) | details | {"flow_deleted": self.flow_deleted(row)}

    def curve_note(self, source_run: str | None) -> str:
        """Why a curve that is read from another run is empty, if it is."""
        if source_run is None or self._database.one(EXISTS, id=source_run):
            return ""
        return (
            f"The curve is gone, because run {source_run}, which recorded it, was deleted. "
            "Run the flow again to get one."
        )

    def page(self, limit: int, offset: int, *, results: bool = False, **filters: Any) -> list[Json]:
        """Runs, newest first. The filters are those of `FILTERS`."""
        filters = self._completed(filters)
        statement = _page(tuple(sorted(filters)), results)
        rows = self._database.all(statement, limit=limit, offset=offset, **filters)
        return [present(row, results=results) for row in rows]

    def ids(self, **filters: Any) -> list[str]:
        """The ids of all the runs that `page` would go through."""
        filters = self._completed(filters)
        statement = select(runs.c.id).where(*map(FILTERS.__getitem__, filters))
        rows = self._database.all(statement.order_by(runs.c.seq.desc()), **filters)
        return [row["id"] for row in rows]

    def _completed(self, filters: Json) -> Json:
        group = filters.get("group")
        return filters | {"group": self.complete_group(group)} if group else filters

    def overview(self) -> list[Json]:
        rows = sorted(self._database.all(OVERVIEW), key=lambda row: -row["last_created_at"])
        return [row | {"last_created_at": iso(row["last_created_at"])} for row in rows]

    def artifact(self, run_id: str, name: str) -> Json:
        run = self.detail(self.row(run_id))
        artifacts: dict[str, Json] = {artifact["name"]: artifact for artifact in run["artifacts"]}
        if found := match_name(name, run["flow"], artifacts):
            return artifacts[found]
        raise NotFound(f"Run {run['id']} has no artifact '{name}'. It has: {listing(artifacts)}.")
