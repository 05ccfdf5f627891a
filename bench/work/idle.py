"""What an engine costs while nothing happens, counting every process it has started."""

import time
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import psutil

from bench import flows
from bench.engine import process_tree, serving
from bench.measuring import Side
from bench.work.runs import EMPTY_NODE

SETTLE_SECONDS = 2
WATCH_SECONDS = 10
QUICK_WATCH_SECONDS = 3


class Usage(NamedTuple):
    cpu_seconds: float
    resident_bytes: int


def cpu_share(side: Side) -> float:
    return watch(side)[0]


def resident_memory(side: Side) -> float:
    return watch(side)[1]


@cache  # One watch feeds both rows.
def watch(side: Side) -> tuple[float, int]:
    """Return the share of one core used while idle, and the resident bytes at the end."""
    seconds = QUICK_WATCH_SECONDS if side.quick else WATCH_SECONDS
    with serving(side) as engine:
        flows.publish(engine.api, "empty", [EMPTY_NODE])
        flows.check_run(flows.run_to_result(engine.api, "empty", 1), {"y": 1})
        engine.api.close()
        time.sleep(SETTLE_SECONDS)
        before = usage(engine.pid)
        time.sleep(seconds)
        after = usage(engine.pid)
    return (after.cpu_seconds - before.cpu_seconds) / seconds, after.resident_bytes


def usage(pid: int) -> Usage:
    cpu_seconds, resident_bytes = 0.0, 0
    for process in process_tree(pid):
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            # The time of a child that has ended moves to its parent's account.
            cpu_seconds += times.user + times.system + times.children_user + times.children_system
            resident_bytes += process.memory_info().rss
    return Usage(cpu_seconds, resident_bytes)
