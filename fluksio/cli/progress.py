"""Shows runs as they go: a live table on a terminal, and plain lines in a pipe."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from fluksio.cli.output import Json, assignments, duration, measured

MOST_LINES_PER_BATCH = 20
MOST_ROWS = 12
MOST_VALUES = 4
BLOCKS = "▁▂▃▄▅▆▇█"
COLOURS = {"ok": "green", "cached": "cyan", "running": "yellow", "error": "red"}


@contextmanager
def progress(
    runs: list[Json], *, follow: bool, beside_json: bool
) -> Iterator[Callable[[Json], None]]:
    """Gives a function that takes each event of these runs."""
    stream = sys.stderr if beside_json else sys.stdout
    if not stream.isatty():
        yield Lines(runs, stream).show
        return
    from rich.console import Console
    from rich.live import Live

    board = Board(runs, Console(file=stream, highlight=False), logs=follow)
    with Live(board, console=board.console, refresh_per_second=10, transient=len(runs) > 1):
        yield board.show


def _bare(name: str) -> str:
    return name.partition(".")[2]


class Lines:
    def __init__(self, runs: list[Json], stream: TextIO) -> None:
        self._runs, self._stream, self._ended = {run["id"]: run for run in runs}, stream, 0
        self._partial: dict[tuple[str, str], str] = {}

    def show(self, event: Json) -> None:
        prefix = f"{event['run']}  " if len(self._runs) > 1 and "status" not in event else ""
        for line in self._lines(event):
            print(prefix + line, file=self._stream, flush=True)

    def _lines(self, event: Json) -> Iterator[str]:
        kind = event["type"]
        if kind == "run_finished" and len(self._runs) > 1:
            self._ended += 1
            params = assignments(self._runs[event["run"]]["params"])
            yield f"[{self._ended}/{len(self._runs)}] {event['run']}  {event['status']}  {params}"
        elif kind == "values" and event["step"] is not None:
            numbered = list(enumerate(event["values"], event["step"]))
            for step, value in numbered if len(numbered) <= MOST_LINES_PER_BATCH else numbered[-1:]:
                yield f"{event['name']}  step {step}  {measured(value)}"
        elif kind == "node_started":
            yield f"{event['node']}  started"
        elif kind.startswith("node_"):
            yield from (f"{event['node']} | {line}" for line in whole_lines(self._partial, event))
            if kind != "node_log":
                detail = event.get("error") or duration(event.get("duration_ms", 0))
                yield f"{event['node']}  {event['status']}  {detail}"


def whole_lines(partial: dict[tuple[str, str], str], event: Json) -> list[str]:
    """The log lines that an event completes. A progress bar shows only as it ends."""
    key = event["run"], event["node"]
    text = partial.pop(key, "")
    *lines, rest = (text + event.get("text", "\n" if text else "")).split("\n")
    if rest:
        partial[key] = rest[max(0, rest.rstrip("\r").rfind("\r")) :]
    return [line.rstrip("\r").rpartition("\r")[2] for line in lines]


def sparkline(values: list[float]) -> str:
    low, span = min(values, default=0.0), max(values, default=0.0) - min(values, default=0.0)
    scale = 7 / span if 1e-300 < span < 1e300 else 0
    return "".join(BLOCKS[round((value - low) * scale)] for value in values)


class Board:
    """The state of some runs, drawn by rich. One run has a row per node, several a row per run."""

    def __init__(self, runs: list[Json], console: Any, *, logs: bool) -> None:
        self.console, self._logs = console, logs
        self._runs = {run["id"]: run for run in runs}
        self._rows: dict[str, Json] = {}
        self._ended: Counter[str] = Counter()
        self._partial: dict[tuple[str, str], str] = {}

    def show(self, event: Json) -> None:
        kind, many = event["type"], len(self._runs) > 1
        if self._logs and kind.startswith("node_") and (lines := whole_lines(self._partial, event)):
            self.console.out("\n".join(lines))
        if kind == "run_finished" and many:
            self._ended[event["status"]] += 1
            self._rows.pop(event["run"], None)
        elif kind == ("run_started" if many else "node_started"):
            label = (
                assignments(self._runs[event["run"]]["params"]) if many else _bare(event["node"])
            )
            row = {"label": label, "status": "running", "since": time.monotonic(), "values": {}}
            self._rows[event["run"] if many else event["node"]] = row
        elif kind in ("node_executed", "node_error") and not many:
            row = self._rows.setdefault(
                event["node"], {"label": _bare(event["node"]), "values": {}}
            )
            row |= {"status": event["status"], "took": event.get("duration_ms", 0)}
        elif kind == "values" and event["step"] is not None:
            values = self._rows.get(event["run"] if many else event["node"], {}).get("values", {})
            _, _, trail = values.get(event["name"], (0, None, []))
            finite = [
                v for v in event["values"][-20:] if type(v) in (int, float) and abs(v) < 1e300
            ]
            step = event["step"] + len(event["values"]) - 1
            values[event["name"]] = step, event["values"][-1], (trail + finite)[-20:]

    def __rich__(self) -> Any:
        from rich.console import Group
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        table = Table.grid(padding=(0, 2))
        for row in list(self._rows.values())[-MOST_ROWS:]:
            took = row["took"] if "took" in row else (time.monotonic() - row["since"]) * 1000
            curves = [
                f"{_bare(name)} {measured(value)} {sparkline(trail)} step {step}"
                for name, (step, value, trail) in list(row["values"].items())[:MOST_VALUES]
            ]
            status = Text(row["status"], COLOURS.get(row["status"], ""))
            table.add_row(Text(row["label"]), status, duration(took), Text("\n".join(curves)))
        if len(self._runs) == 1:
            return table if self._rows else Text("queued")
        ended, total = self._ended.total(), len(self._runs)
        tally = ", ".join(f"{number} {status}" for status, number in list(self._ended.items()))
        header = Table.grid(padding=(0, 2))
        header.add_row(ProgressBar(total, ended, width=30), f"{ended}/{total}", tally)
        return Group(header, table)
