"""Shows runs as they go: a live table on a terminal, and plain lines in a pipe."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

from fluksio.cli.output import Json, assignments, duration, measured, varied, whole_lines

MOST_LINES_PER_BATCH = 20


@contextmanager
def progress(
    runs: list[Json], *, follow: bool, beside_json: bool
) -> Iterator[Callable[[Json], None]]:
    """Gives a function that takes each event of these runs."""
    stream = sys.stderr if beside_json else sys.stdout
    if not stream.isatty():
        yield Lines(runs, stream).show
        return
    from fluksio.cli.board import Board

    with Board(runs, stream, logs=follow).live() as show:
        yield show


class Lines:
    def __init__(self, runs: list[Json], stream: TextIO) -> None:
        self._runs = {run["id"]: values for run, values in zip(runs, varied(runs), strict=True)}
        self._stream, self._ended = stream, 0
        self._partial: dict[tuple[str, str], str] = {}

    def show(self, event: Json) -> None:
        prefix = (
            f"{event['run']}  " if len(self._runs) > 1 and event["type"] != "run_finished" else ""
        )
        for line in self._lines(event):
            print((prefix + line).rstrip(), file=self._stream, flush=True)

    def _lines(self, event: Json) -> Iterator[str]:
        kind = event["type"]
        if kind == "run_finished" and len(self._runs) > 1:
            self._ended += 1
            params = assignments(self._runs[event["run"]])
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
