"""How fast yielded points reach the store."""

from bench import flows
from bench.api import Api
from bench.engine import Engine, serving
from bench.flows import Document, Node, port
from bench.measuring import Side, expect, median, poll, timed

POINTS = 100_000
# Divides the last step, 99,999, so a thinned read ends on the last point.
STRIDE = 369
# Longer than for an empty run: seconds of tight polling would slow the engine down.
PAUSE = 0.005

SOURCE = f"""
def process(x):
    for step in range({POINTS} if x else 1000):
        yield {{"loss": x + step / 4}}
    return {{"y": x}}
"""
SELF_TIMED = """
from statistics import median
from time import perf_counter_ns as now
def process(x):
    costs = []
    for step in range(20_000):
        before = now()
        yield {"loss": x + step / 4}
        costs.append(now() - before)
    return {"ns": median(costs)}
"""
YIELDING_NODE = Node("count", SOURCE, "x", [port("loss", "float", stream=True), port("y")])


def yields(side: Side) -> float:
    with serving(side) as engine:
        return time_yields(side, engine, YIELDING_NODE)


def time_yields(side: Side, engine: Engine, node: Node) -> float:
    flows.publish(engine.api, "curve", [node])
    # An x of 0 gives a short curve, which warms up as well as a long one.
    flows.check_run(flows.run_to_result(engine.api, "curve", 0), {"y": 0})

    def sample(x: int) -> float:
        curve = [(step, x + step / 4) for step in range(POINTS)]
        seconds, run = timed(lambda: run_until_readable(engine.api, x, curve[-1]))
        flows.check_run(run, {"y": x})
        expect("points", read_curve(engine.api, run["id"], stride=1), curve)
        return seconds

    return median(side, sample, repeats=3, warmups=0)


def run_until_readable(api: Api, x: int, last_point: tuple[int, float]) -> Document:
    run = flows.run_to_result(api, "curve", x, PAUSE)
    poll(
        lambda: read_curve(api, run["id"], STRIDE)[-1:] == [last_point],
        pause=PAUSE,
        waiting_for=f"the point {last_point} of run {run['id']}",
    )
    return run


def read_curve(api: Api, run_id: str, stride: int) -> list[tuple[int, float]]:
    points = api.get(f"/runs/{run_id}/metrics?name=curve.loss&stride={stride}")
    return [(point["step"], point["value"]) for point in points]


def cost_of_a_yield(side: Side) -> float:
    """As the loop itself sees it: the median time from a `yield` to the line after."""
    node = Node("count", SELF_TIMED, "x", [port("loss", "float", stream=True), port("ns", "float")])
    with serving(side) as engine:
        flows.publish(engine.api, "curve", [node])
        return median(
            side,
            lambda x: flows.run_to_result(engine.api, "curve", x, PAUSE)["result"]["ns"] / 1e9,
            repeats=3,
        )
