"""The large inputs by name, and their table."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import astuple

from playwright.sync_api import sync_playwright

from bench.large import flows, history, outputs
from bench.large.ways import Bench, Timings
from bench.measuring import Side
from bench.report import ABSENT, markdown, quantity
from bench.services import program

INPUTS: dict[str, Callable[[Bench], Iterator[Timings]]] = {
    "deep": flows.deep,
    "wide": flows.wide,
    "most-nodes": flows.most_nodes,
    "project": flows.project,
    "series": outputs.many_series,
    "month": outputs.long_curve,
    "streaming": outputs.streaming,
    "artifacts": outputs.many_artifacts,
    "large-result": outputs.large_result,
    "logs": outputs.long_log,
    "deleting": history.deleting,
    "sqlite": history.on_sqlite,
    "postgresql": history.on_postgresql,
}


def table(side: Side, names: list[str]) -> str:
    lines = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        for name in names:
            for timings in INPUTS[name](Bench(side, page, 1 if side.quick else 3)):
                work, *seconds = astuple(timings)
                lines.append(
                    [work, *(ABSENT if s is None else quantity(s, "seconds") for s in seconds)]
                )
                print(*lines[-1], sep=" | ", file=sys.stderr)
    return markdown(["Work", "HTTP", "Client", "CLI", "Browser"], lines)
