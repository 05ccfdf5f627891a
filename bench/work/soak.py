"""An engine after 50,000 runs, against the same engine after 1,000."""

import time
from dataclasses import dataclass
from functools import cache

from bench import flows
from bench.engine import Engine, process_tree, serving
from bench.measuring import Measure, Side, expect, median
from bench.work.runs import EMPTY_NODE, sweep_to_end, time_waited

BATCH, BATCHES = 1000, 50
REST_SECONDS = 3


@dataclass(frozen=True)
class Condition:
    """Of the engine and all its processes."""

    memory: float
    threads: float
    descriptors: float
    latency: float


def _condition(side: Side, engine: Engine, first: int) -> Condition:
    def sample(number: int) -> float:
        return time_waited(engine.api, first - number)  # polls would round it to their pace

    time.sleep(REST_SECONDS)
    latency = median(side, sample, repeats=900, warmups=10)
    time.sleep(REST_SECONDS)  # spare runners are still being forked, and grow by a third
    tree = process_tree(engine.pid)
    return Condition(
        memory=sum(process.memory_info().rss for process in tree),
        threads=sum(process.num_threads() for process in tree),
        descriptors=sum(process.num_fds() for process in tree),
        latency=latency,
    )


@cache
def _soak(side: Side) -> tuple[Condition, Condition]:
    with serving(side) as engine:
        flows.publish(engine.api, "empty", [EMPTY_NODE])
        sweep_to_end(engine.api, range(BATCH))
        early = _condition(side, engine, 0)
        for number in range(1, BATCHES):
            sweep_to_end(engine.api, range(number * BATCH, (number + 1) * BATCH))
        late = _condition(side, engine, -BATCH)
        expect("failed runs", engine.api.get("/runs?status=error"), [])
        return early, late


def growth(quantity: str) -> Measure:
    def measure(side: Side) -> float:
        early, late = _soak(side)
        return float(getattr(late, quantity) / getattr(early, quantity))

    return measure
