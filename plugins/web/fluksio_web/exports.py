"""The two tables that an analysis takes away, written in pieces as CSV or as lines of JSON."""

import csv
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import orjson

from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.flows.values import is_number
from fluksio_core.runs.history import PENDING, duration_ms, iso
from fluksio_core.runs.leaves import METRIC, PARAM, comparable, param_leaves, result_leaves
from fluksio_core.runs.series import Points
from fluksio_core.store.database import Row
from fluksio_web.queries import ANNOTATIONS
from fluksio_web.replies import spelled_column

POINT_COLUMNS = ("run", "name", "step", "ts", "value")
RUN_COLUMNS = (
    *("id", "flow", "status", "created_at", "started_at", "finished_at", "duration_ms", "seed"),
    *("group_id", "parent_id", "code_digest", "origin_commit"),
)
FORMULA_OPENINGS = ("=", "+", "-", "@", "\t", "\r", "\n")
PIECE = 1 << 16


def _cell(value: Any) -> str:
    if isinstance(value, str):
        # A spreadsheet would evaluate it. The apostrophe is their sign for text.
        return "'" * value.lstrip(" ").startswith(FORMULA_OPENINGS) + value
    if type(value) is int or (type(value) is float and math.isfinite(value)):
        return repr(value)
    return "" if value is None else encoding.dump(value)


class Csv:
    content_type = "text/csv; charset=utf-8"

    def __init__(self) -> None:
        self._writer = csv.writer(SimpleNamespace(write=str))  # so that it returns each line

    def _line(self, values: Iterable[Any]) -> bytes:
        line: str = self._writer.writerow(map(_cell, values))
        return line.encode(errors="backslashreplace")

    def header(self, columns: Iterable[str]) -> bytes:
        return self._line(columns)

    def row(self, row: Json) -> bytes:
        return self._line(row.values())

    def points(self, run: str, name: str, points: Points) -> bytes:
        # Between the brackets of a JSON array of numbers stands a line of CSV.
        opening = self._line([run, name, ""])[:-2]
        values = spelled_column(points.values, encoding.dump)
        text = orjson.dumps(list(zip(points.steps, points.times, values, strict=True)))
        return opening + text[2:-2].replace(b"],[", b"\r\n" + opening) + b"\r\n"


class JsonLines:
    content_type = "application/x-ndjson"

    def __init__(self, dump: Callable[[Any], str]) -> None:
        self._dump = dump

    def header(self, columns: Iterable[str]) -> bytes:
        return b""

    def row(self, row: Json) -> bytes:
        return self._dump(row).encode() + b"\n"

    def points(self, run: str, name: str, points: Points) -> bytes:
        opening = self.row({"run": run, "name": name})[:-2] + b","
        values = spelled_column(points.values, self._dump)
        triples = zip(points.steps, points.times, values, strict=True)
        text = orjson.dumps([{"step": s, "ts": t, "value": v} for s, t, v in triples])
        return opening + text[2:-1].replace(b"},{", b"}\n" + opening) + b"\n"


def in_pieces(parts: Iterable[bytes]) -> Iterator[bytes]:
    """Gather short parts, since each piece costs a system call."""
    piece = bytearray()
    for part in parts:
        piece += part
        if len(piece) >= PIECE:
            yield bytes(piece)
            piece.clear()
    yield bytes(piece)


class WideColumns:
    """The columns that some runs bring to the wide table, found in one pass over them."""

    def __init__(self, runs: Iterable[Row]) -> None:
        self._params: set[str] = set()
        self._results: set[str] = set()
        self._numbers: set[str] = set()
        constant: Json | None = None
        written: set[str] = set()
        for run in runs:
            written.update(filter(run.get, ANNOTATIONS))
            params = param_leaves(run["params"])
            self._params.update(params)
            if constant is None:
                constant = {path: comparable(value) for path, value in params.items()}
            elif constant:
                constant = {
                    path: value
                    for path, value in constant.items()
                    if path in params and comparable(params[path]) == value
                }
            results = result_leaves(run["result"])
            if not results.keys() <= self._numbers:
                self._results.update(results)
                self._numbers.update(path for path, value in results.items() if is_number(value))
        self._varied = self._params.difference(constant or ())
        self.written = [name for name in ANNOTATIONS if name in written]
        """Those of `name`, `tags` and `note` that some run has."""

    def choose(self, params: Sequence[str] = (), metrics: Sequence[str] = ()) -> list[str]:
        """By default the parameters that varied, and every number of the results."""
        inputs = _named(params, PARAM, self._params, self._params) or self._varied
        outputs = _named(metrics, METRIC, self._results, self._numbers) or self._numbers
        return sorted(inputs) + sorted(outputs)


def _named(names: Iterable[str], prefix: str, known: set[str], inner: set[str]) -> set[str]:
    """A record's name means the leaves in it. A name that no run has gives an empty column."""
    chosen: set[str] = set()
    for name in names:
        path = name if name in known else prefix + name
        below = {leaf for leaf in inner if leaf.startswith(f"{path}.")}
        chosen |= inner if name == "*" else (below | ({path} & known)) or {path}
    return chosen


def wide_row(run: Row, columns: Sequence[str]) -> Json:
    times = {name: iso(run[name]) for name in ("created_at", "started_at", "finished_at")}
    values = run | times | param_leaves(run["params"]) | result_leaves(run["result"])
    values["duration_ms"] = None if run["status"] in PENDING else duration_ms(run)
    cells = zip(columns, map(values.get, columns), strict=True)
    # A record is a leaf only if it is empty or an artifact.
    return {column: v["digest"] if type(v) is dict and v else v for column, v in cells}
