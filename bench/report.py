"""Results as a Markdown table."""

import platform
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from bench.commands import run_command
from bench.installs import PEER_VERSION
from bench.rows import Row, Unit

HEADINGS = ("Work", f"fluksio {PEER_VERSION}", "Ours", "Ratio", "Goal", "Met")
ABSENT = "-"


@dataclass(frozen=True)
class Result:
    row: Row
    ours: float
    peer: float | None

    @property
    def ratio(self) -> float | None:
        # An idle engine can use too little CPU time to register.
        return self.peer / self.ours if self.peer and self.ours else None

    @property
    def met(self) -> bool | None:
        if self.row.limit is not None:
            return self.ours < self.row.limit
        if self.row.floor is not None:
            return self.ours >= self.row.floor
        if self.row.speedup is not None and self.ratio is not None:
            return self.ratio >= self.row.speedup
        return None


def quantity(value: float, unit: Unit) -> str:
    if unit == "share":
        return f"{value:.1%}"
    if unit == "ratio":
        return f"{value:.2f}x"
    if unit in ("bytes", "rate"):
        return f"{value / 1e6:.0f} MB" + "/s" * (unit == "rate")
    if value < 1e-4:
        return f"{value * 1e6:.2f} µs"
    if value >= 1:
        return f"{value:.2f} s"
    return f"{value * 1000:.{0 if value >= 0.1 else 1 if value >= 0.001 else 2}f} ms"


def goal(row: Row) -> str:
    if row.limit is not None:
        return f"under {quantity(row.limit, row.unit)}"
    if row.floor is not None:
        return f"{quantity(row.floor, row.unit)} or more"
    return ABSENT if row.speedup is None else f"{row.speedup:g}x"


def peer_figure(result: Result) -> str:
    if result.peer is None:
        return ABSENT
    figure = quantity(result.peer, result.row.unit)
    return f"{figure} ({result.row.rival.name})" if result.row.rival else figure


def cells(result: Result) -> tuple[str, ...]:
    return (
        result.row.work,
        peer_figure(result),
        quantity(result.ours, result.row.unit),
        ABSENT if result.ratio is None else f"{result.ratio:.1f}x",
        goal(result.row),
        {True: "yes", False: "no", None: ABSENT}[result.met],
    )


def markdown(headings: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["---:"] * (len(headings) - 1)]
    return "\n".join(f"| {' | '.join(line)} |" for line in [headings, rule, *lines])


def table(results: list[Result]) -> str:
    return markdown(HEADINGS, map(cells, results))


def progress_line(result: Result) -> str:
    ours = quantity(result.ours, result.row.unit)
    return f"{result.row.name}: ours {ours}, peer {peer_figure(result)}"


def hardware() -> str:
    return f"{cpu_model()}, {usable_cores()} cores, Python {platform.python_version()}."


def usable_cores() -> int | None:
    if sys.platform == "linux":  # A container may be held to a few of its host's cores.
        return len(psutil.Process().cpu_affinity() or ())
    return psutil.cpu_count()


def cpu_model() -> str:
    if sys.platform == "darwin":
        return run_command("sysctl", "-n", "machdep.cpu.brand_string").strip()
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()
