"""What every row shares: the side under test, repeats, bounded waits and checks."""

import reprlib
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

PATIENCE_SECONDS = 600
SETTLE_SECONDS = 0.05


class BenchError(Exception):
    """A side could not be measured, or gave a wrong answer."""


class Skipped(Exception):
    """A row needs something that was not given; the message says what."""


@dataclass(frozen=True)
class Side:
    name: str
    executable: Path
    quick: bool
    torch_python: Path | None = None


Measure = Callable[[Side], float]


def median(side: Side, sample: Callable[[int], float], *, repeats: int, warmups: int = 1) -> float:
    """Call `sample` with 1, 2, 3... and take the median of the calls after the warm-up.

    Samples put that number into their input, which keeps the cache from answering.
    """
    if side.quick:
        repeats = max(1, repeats // 5)
    figures = []
    for number in range(1, warmups + repeats + 1):
        # Work that an engine does after answering must not be billed to the next sample.
        time.sleep(SETTLE_SECONDS)
        figures.append(sample(number))
    return statistics.median(figures[warmups:])


def timed(work: Callable[[], T]) -> tuple[float, T]:
    started = time.perf_counter()
    outcome = work()
    return time.perf_counter() - started, outcome


def poll(ask: Callable[[], T | None], *, pause: float, waiting_for: str) -> T:
    """Return the first truthy answer of `ask`."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        if answer := ask():
            return answer
        time.sleep(pause)
    raise BenchError(f"Waited {PATIENCE_SECONDS} s in vain for {waiting_for}.")


def expect(what: str, actual: object, expected: object) -> None:
    if actual != expected:
        raise BenchError(f"Wrong {what}: {reprlib.repr(actual)}, not {reprlib.repr(expected)}.")
