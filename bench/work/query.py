"""Filters over a large history, and deleting much of one."""

import random
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from functools import cache
from urllib.parse import urlencode

from bench import flows, seeding
from bench.api import Api
from bench.flows import Document
from bench.measuring import Side, expect, median, timed
from bench.work.reading import HISTORY, PAGE, past_run, seeded
from bench.work.runs import EMPTY_NODE, sweep_to_end

LARGE_SWEEP, SMALL_SWEEP, DELETED, POINTS = 10_000, 510, 10_000, 1000
Test = Callable[[Document], bool]
# The last two are the worst of their kind: every condition is tried on every run.
FILTERS: dict[str, Test] = {
    'param.lr < 0.01 and (metric.score > 0.9 or tag = "best")': lambda run: (
        run["params"]["lr"] < 0.01 and run["result"]["score"] > 0.9
    ),
    'not status = "error" and param.model.depth in [2, 8]': lambda run: (
        run["status"] != "error" and run["params"]["model"]["depth"] in (2, 8)
    ),
    " and ".join(f"metric.final.loss > -{n}" for n in range(1, 21)): lambda run: True,
    " or ".join(f'param.data contains "{n}"' for n in [*range(19), "dig"]): lambda run: True,
}


def slowest_filter(side: Side) -> float:
    return _filters(side)[1]


def slowest_filtered_table(side: Side) -> float:
    return _filters(side)[2]


def first_filter(side: Side) -> float:
    """Over a history that the index has yet to read, as after an upgrade."""
    return _filters(side)[0]


def filter_after_sweep(side: Side) -> float:
    return _filters(side)[3]


@cache
def _filters(side: Side) -> tuple[float, float, float, float]:
    draw = random.Random(0)
    history = [past_run(number, draw) for number in range(HISTORY)]
    with seeded(side, history) as (engine, ids):
        api = engine.api
        first, answer = timed(lambda: api.get("/query/count?flow=train"))
        expect("runs", answer["count"], HISTORY)
        ranked = sorted(zip(ids, history, strict=True), key=lambda run: -run[1]["result"]["score"])

        def measure(route: str, where: str) -> float:
            best = [run_id for run_id, run in ranked if FILTERS[where](run)][:PAGE]
            query = {"flow": "train", "where": where, "sort": "metric.score", "limit": PAGE}

            def sample(number: int) -> float:
                flows.run_to_result(api, "model", number)
                seconds, page = timed(lambda: api.get(f"{route}?{urlencode(query)}"))
                runs = page if isinstance(page, list) else page["runs"]
                expect("page", [run["id"] for run in runs], best)
                return seconds

            return median(side, sample, repeats=5)

        listed, tabled = (max(measure(r, w) for w in FILTERS) for r in ("/runs", "/runs/table"))
        return first, listed, tabled, _after_sweeps(side, api)


def _after_sweeps(side: Side, api: Api) -> float:
    """The slower of two: once a sweep has ended, and once a large one has been accepted."""

    def counting(where: str, expected: int) -> float:
        seconds, answer = timed(lambda: api.get(f"/query/count?{urlencode({'where': where})}"))
        expect("count", answer["count"], expected)
        return seconds

    def ended(number: int) -> float:
        rows = sweep_to_end(api, range(number * SMALL_SWEEP, (number + 1) * SMALL_SWEEP))
        return counting(f'group_id = "{rows[0]["group_id"]}" and metric.y > 0', SMALL_SWEEP)

    def accepted(number: int) -> float:
        body = {"runs": [{"params": {"x": -x}} for x in range(LARGE_SWEEP)]}
        group = api.send("POST", "/runs/flows/empty/sweep", body)[0]["group_id"]
        seconds = counting(f'group_id = "{group}" and param.x <= 0', LARGE_SWEEP)
        api.send("POST", f"/runs/groups/{group}/cancel", {})
        return seconds

    flows.publish(api, "empty", [EMPTY_NODE])
    return max(median(side, sample, repeats=3, warmups=0) for sample in (ended, accepted))


def bulk_delete(side: Side) -> float:
    return _deleting(side)[0]


def submit_beside_delete(side: Side) -> float:
    """The longest that a submission waited meanwhile."""
    return _deleting(side)[1]


@cache
def _deleting(side: Side) -> tuple[float, float]:
    changes = [{"flow": "train", "params": {"x": x}, "result": {}} for x in range(DELETED)]
    with (
        seeded(side, changes) as (engine, ids),
        closing(Api(engine.api.port, engine.api.token)) as other,
    ):
        with seeding.store_of(engine) as database:
            seeding.add_series_to_all(database, ids, "train.loss", seeding.noisy_curve(POINTS))
        expect("runs", engine.api.get("/query/count?flow=train")["count"], DELETED)
        body = {"action": "delete", "where": 'flow = "train"', "expect": DELETED}
        with ThreadPoolExecutor(1) as pool:
            deleting, waits = pool.submit(timed, lambda: other.send("POST", "/runs/bulk", body)), []
            while not wait([deleting], 0.02).done:
                waits.append(timed(lambda: engine.api.send("POST", "/runs/flows/model", {}))[0])
        seconds, outcome = deleting.result()
        expect("deleted", outcome["count"], DELETED)
        expect("runs left", engine.api.get("/runs?flow=train"), [])
        return seconds, max(waits)
