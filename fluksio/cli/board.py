"""The live table on a terminal. One run has a row per node, and several a row per run."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, TextIO

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from fluksio.cli.output import Json, assignments, duration, leaves, measured, varied, whole_lines
from fluksio.cli.patience import spinner_frame

MOST_CURVES = 4
CURVE_WIDTH = 20
BLOCKS = "▁▂▃▄▅▆▇█"
GAP = Text("  ")
COLOURS = {"ok": "green", "cached": "cyan", "error": "red"}
MARKS = {"ok": "✓", "cached": "✓", "error": "✗"}


class Curve:
    """The last value of a series, and an even sample of all of it."""

    def __init__(self) -> None:
        self.step, self._stride = 0, 1
        self.last: Any = None
        self._sample: list[float] = []

    def add(self, step: int, values: list[Any]) -> None:
        self.step, self.last = step + len(values) - 1, values[-1]
        due = values[-step % self._stride :: self._stride]
        self._sample += [v for v in due if type(v) in (int, float) and abs(v) < 1e300]
        while len(self._sample) > 2 * CURVE_WIDTH:
            self._sample, self._stride = self._sample[::2], 2 * self._stride

    def sparkline(self, room: int) -> str:
        size = len(self._sample)
        width = min(size, room, CURVE_WIDTH)
        values = [self._sample[i * (size - 1) // max(1, width - 1)] for i in range(width)]
        low = min(values, default=0.0)
        span = max(values, default=0.0) - low
        scale = 7 / span if span > 1e-300 else 0
        return "".join(BLOCKS[round((value - low) * scale)] for value in values)


@dataclass
class Row:
    label: str
    status: str = "running"
    since: float = field(default_factory=time.monotonic)
    took: float = 0.0
    curves: dict[str, Curve] = field(default_factory=dict)

    def add(self, name: str, step: int, values: list[Any]) -> None:
        """Each value in a record is a curve of its own."""
        for path in leaves({name: values[-1]}):
            if path in self.curves or len(self.curves) < MOST_CURVES:
                points = values if path == name else [leaves({name: v}).get(path) for v in values]
                self.curves.setdefault(path, Curve()).add(step, points)


class Board:
    def __init__(self, runs: list[Json], stream: TextIO, *, logs: bool) -> None:
        self._console, self._logs = Console(file=stream, highlight=False), logs
        labels = map(assignments, varied(runs))
        self._labels = {r["id"]: label or r["id"] for r, label in zip(runs, labels, strict=True)}
        self._many, self._since = len(runs) > 1, time.monotonic()
        self._rows: dict[str, Row] = {}
        self._ended: Counter[str] = Counter()
        self._partial: dict[tuple[str, str], str] = {}
        self._lock = threading.Lock()  # rich draws from a thread of its own

    @contextmanager
    def live(self) -> Iterator[Callable[[Json], None]]:
        with Live(self, console=self._console, refresh_per_second=10, transient=self._many):
            yield self._show

    def _show(self, event: Json) -> None:
        is_log = self._logs and event["type"].startswith("node_")
        if is_log and (lines := whole_lines(self._partial, event)):
            source = self._labels[event["run"]] if self._many else _bare(event["node"])
            texts = (Text.assemble((f"{source} | ", "dim"), Text.from_ansi(x)) for x in lines)
            self._console.print(Text("\n").join(texts), soft_wrap=True)
        with self._lock:
            self._note(event)

    def _note(self, event: Json) -> None:
        kind, key = event["type"], event["run"] if self._many else event.get("node", "")
        if kind == "values":
            if event["step"] is not None and key in self._rows:
                self._rows[key].add(_bare(event["name"]), event["step"], event["values"])
        elif self._many:
            if kind == "run_started":
                self._rows[key] = Row(self._labels[key])
            elif kind == "run_finished":
                self._ended[event["status"]] += 1
                self._rows.pop(key, None)
        elif kind in ("node_started", "node_executed", "node_error"):
            row = self._rows.setdefault(key, Row(_bare(key)))
            row.status = event.get("status", "running")
            row.took = event.get("duration_ms", (time.monotonic() - row.since) * 1000)

    def __rich__(self) -> RenderableType:
        with self._lock:
            if not self._many:
                return self._table() if self._rows else Text("waiting to start", "dim")
            ended, total = self._ended.total(), len(self._labels)
            counts = self._ended + Counter(running=len(self._rows))
            tally = (Text(f"{n} {status}", COLOURS.get(status, "")) for status, n in counts.items())
            header = Table.grid(padding=(0, 2))
            header.add_row(
                ProgressBar(total, ended, width=CURVE_WIDTH),
                f"{ended}/{total}",
                _since(self._since),
                Text(", ").join(tally),
            )
            return Group(header, self._table())

    def _table(self) -> Text:
        # Not rich's table, which squeezes every column where shorter curves would do.
        lines = [line for row in self._rows.values() for line in self._cells(row)]
        lines, room = lines[-max(1, self._console.height - 3) :], self._console.width
        for column in zip_longest(*(cells for cells, _ in lines), fillvalue=Text()):
            width = max(cell.cell_len for cell in column)
            room -= width + len(GAP)
            for cell in column:
                cell.align("left", width)
        drawn = (GAP.join([*cells, Text(curve.sparkline(room), "cyan")]) for cells, curve in lines)
        return Text("\n", no_wrap=True, overflow="crop").join(drawn)

    def _cells(self, row: Row) -> Iterator[tuple[list[Text], Curve]]:
        colour, mark = COLOURS.get(row.status, ""), MARKS.get(row.status, "-")
        state = Text(duration(row.took)) if row.status == "ok" else Text(row.status, colour)
        if row.status == "running":
            mark, state = spinner_frame(time.monotonic()), Text(_since(row.since))
        head = [Text(mark, colour), Text(row.label), state]
        if not row.curves:
            yield head, Curve()
        for name, curve in row.curves.items():
            value, step = Text(f"{name} {measured(curve.last)}"), Text(f"step {curve.step}", "dim")
            yield [*head, value, step], curve
            head = [Text() for _ in head]


def _bare(name: str) -> str:
    return name.partition(".")[2]


def _since(moment: float) -> str:
    return duration((time.monotonic() - moment) * 1000)
