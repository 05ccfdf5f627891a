"""Our engine as a web process and executors, on PostgreSQL, Redis and S3."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from bench import flows
from bench.api import Api
from bench.fleet import fleet
from bench.flows import Node, port
from bench.measuring import Side, expect, median, poll, timed
from bench.work import runs

LARGE_SWEEP = 10_000
SLEEPING_RUNS = 160
SLEEPER = Node(
    "nap",
    "import time\ndef process(x):\n    time.sleep(0.5)\n    return {'y': x}\n",
    "x",
    [port("y")],
)


@contextmanager
def on_services(side: Side, executors: int = 1) -> Iterator[Api]:
    with fleet(side.executable, 1, executors) as running, closing(running.webs[0].api()) as api:
        yield api


def submit_to_result(side: Side) -> float:
    with on_services(side) as api:
        return runs.time_results(side, api)


def sweep(side: Side) -> float:
    with on_services(side) as api:
        return runs.time_sweeps(side, api)


def four_executors_against_one(side: Side) -> float:
    def sleeping_sweep(executors: int) -> float:
        with on_services(side, executors) as api:
            flows.publish(api, "empty", [SLEEPER])
            runs.sweep_to_end(api, range(-4 * executors, 0))  # so that every executor is up
            seconds, rows = timed(lambda: runs.sweep_to_end(api, range(SLEEPING_RUNS)))
            runs.check_sweep(api, rows, range(SLEEPING_RUNS))
            return seconds

    return sleeping_sweep(1) / sleeping_sweep(4)


def large_sweep_accepted(side: Side) -> float:
    with on_services(side) as api:
        flows.publish(api, "empty", [runs.EMPTY_NODE])

        def sample(number: int) -> float:
            values = range(number * LARGE_SWEEP, (number + 1) * LARGE_SWEEP)
            body = {"runs": [{"params": {"x": x}} for x in values]}
            seconds, rows = timed(lambda: api.send("POST", "/runs/flows/empty/sweep", body))
            group = rows[0]["group_id"]
            stored = api.get(f"/runs?group={group}&limit={LARGE_SWEEP}")
            expect("stored runs", [row["params"]["x"] for row in reversed(stored)], list(values))
            api.send("POST", f"/runs/groups/{group}/cancel", {})
            poll(lambda: not api.get("/health")["backlog"], pause=0.2, waiting_for="an empty queue")
            return seconds

        return median(side, sample, repeats=3, warmups=0)
