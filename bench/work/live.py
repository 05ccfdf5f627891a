"""Messages through a live flow of three Python nodes."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from bench import flows
from bench.api import Api
from bench.engine import serving
from bench.flows import Node, port
from bench.measuring import BenchError, Side, expect, median, poll, timed
from bench.work.runs import EMPTY_NODE, check_sweep, sweep_to_end

SENDERS = 4
BURST = 2000
SWEEP_SIZE = 500
PAUSE = 0.0005
CHAIN = [
    Node(f"to_{b}", f"def process({a}):\n    return {{'{b}': {a} + 1}}\n", a, [port(b)])
    for a, b in ("xa", "ab", "by")
]


def post(api: Api, x: int) -> None:
    api.send("POST", "/messages/house.x", {"value": x})


def arrived(api: Api, x: int) -> bool:
    return bool(api.get("/flows/house/state")["values"].get("house.y", {}).get("value") == x + 3)


def round_trip(api: Api, x: int) -> float:
    started = time.perf_counter()
    post(api, x)
    poll(lambda: arrived(api, x), pause=PAUSE, waiting_for=f"the message {x}")
    return time.perf_counter() - started


def activate(api: Api) -> None:
    flows.publish(api, "house", CHAIN, mode="live")
    time.sleep(1)  # an engine may answer before the flow listens
    round_trip(api, -1)


def latency(side: Side) -> float:
    with serving(side) as engine:
        activate(engine.api)
        return median(side, lambda x: round_trip(engine.api, x), repeats=100, warmups=10)


def seconds_per_message(side: Side) -> float:
    """Several senders post as fast as they are answered, until the last has come through."""
    with serving(side) as engine:
        activate(engine.api)

        def send(values: range) -> None:
            with closing(Api(engine.api.port, engine.api.token)) as api:
                for x in values:
                    post(api, x)

        def burst(first: int) -> None:
            shares = [range(first + n, first + BURST - 1, SENDERS) for n in range(SENDERS)]
            with ThreadPoolExecutor(SENDERS) as senders:
                list(senders.map(send, shares))
            round_trip(engine.api, first + BURST)

        figure = median(side, lambda n: timed(lambda: burst(n * 10_000))[0] / BURST, repeats=3)
        dropped = sum(
            node.get("dropped", 0) for node in engine.api.get("/flows/house/state")["nodes"]
        )
        expect("number of dropped messages", dropped, 0)
        return figure


def p99_during_sweep(side: Side) -> float:
    with serving(side) as engine, closing(Api(engine.api.port, engine.api.token)) as other:
        activate(engine.api)
        flows.publish(other, "empty", [EMPTY_NODE])
        trips: list[float] = []
        for number in range(1 if side.quick else 5):
            values = range(number * SWEEP_SIZE, (number + 1) * SWEEP_SIZE)
            with ThreadPoolExecutor(1) as background:
                sweep = background.submit(sweep_to_end, other, values)
                while not sweep.done():
                    trips.append(round_trip(engine.api, len(trips)))
                    time.sleep(0.005)
            check_sweep(other, sweep.result(), values)
        if len(trips) < 20:
            raise BenchError(f"Only {len(trips)} messages came through during the sweeps.")
        return statistics.quantiles(trips, n=100, method="inclusive")[-1]
