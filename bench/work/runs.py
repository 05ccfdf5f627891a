"""What the engine itself costs per run and per node."""

from bench import flows
from bench.api import Api
from bench.engine import serving
from bench.flows import Document, Node, port
from bench.measuring import Side, expect, median, poll, timed

CHAIN_LENGTH = 40
SWEEP_SIZE = 510
SWEEP_PAUSE = 0.02

EMPTY_NODE = Node("echo", "def process(x):\n    return {'y': x}\n", "x", [port("y")])


def submit_accepted(side: Side) -> float:
    with serving(side) as engine:
        flows.publish(engine.api, "empty", [EMPTY_NODE])

        def sample(x: int) -> float:
            seconds, run_id = timed(lambda: flows.submit(engine.api, "empty", x))
            flows.check_run(flows.wait(engine.api, run_id), {"y": x})
            return seconds

        return median(side, sample, repeats=60, warmups=10)


def submit_to_result(side: Side) -> float:
    with serving(side) as engine:
        return time_results(side, engine.api)


def time_results(side: Side, api: Api) -> float:
    flows.publish(api, "empty", [EMPTY_NODE])

    def sample(x: int) -> float:
        seconds, run = timed(lambda: flows.run_to_result(api, "empty", x))
        flows.check_run(run, {"y": x})
        return seconds

    return median(side, sample, repeats=60, warmups=10)


def submit_and_wait(side: Side) -> float:
    with serving(side) as engine:
        flows.publish(engine.api, "empty", [EMPTY_NODE])
        return median(side, lambda x: time_waited(engine.api, x), repeats=60, warmups=10)


def time_waited(api: Api, x: int) -> float:
    seconds, run = timed(lambda: api.get(f"/runs/{flows.submit(api, 'empty', x)}?wait=60"))
    flows.check_run(run, {"y": x})
    return seconds


def chain(side: Side) -> float:
    with serving(side) as engine:
        publish_chain(engine.api)
        # Spaced out, so that no node anywhere in the chain is given a value seen before.
        return median(side, lambda n: time_chain(engine.api, n * 1000, "ok"), repeats=20, warmups=5)


def cached_chain(side: Side) -> float:
    with serving(side) as engine:
        publish_chain(engine.api)
        time_chain(engine.api, 0, "ok")
        return median(side, lambda _: time_chain(engine.api, 0, "cached"), repeats=20, warmups=3)


def publish_chain(api: Api) -> None:
    nodes = []
    message = "x"
    for position in range(1, CHAIN_LENGTH + 1):
        previous, message = message, f"v{position}"
        source = f"def process({previous}):\n    return {{'{message}': {previous} + 1}}\n"
        nodes.append(Node(f"add_{position}", source, previous, [port(message)]))
    flows.publish(api, "chain", nodes)


def time_chain(api: Api, x: int, node_status: str) -> float:
    seconds, run = timed(lambda: flows.run_to_result(api, "chain", x))
    flows.check_run(run, {f"v{CHAIN_LENGTH}": x + CHAIN_LENGTH}, CHAIN_LENGTH, node_status)
    return seconds


def sweep(side: Side) -> float:
    with serving(side) as engine:
        return time_sweeps(side, engine.api)


def time_sweeps(side: Side, api: Api) -> float:
    flows.publish(api, "empty", [EMPTY_NODE])

    def sample(number: int) -> float:
        values = range(number * SWEEP_SIZE, (number + 1) * SWEEP_SIZE)
        seconds, rows = timed(lambda: sweep_to_end(api, values))
        check_sweep(api, rows, values)
        return seconds

    return median(side, sample, repeats=5)


def check_sweep(api: Api, rows: list[Document], values: range) -> None:
    expect("swept values", sorted(row["params"]["x"] for row in rows), list(values))
    for row in rows:
        flows.check_run(api.get(f"/runs/{row['id']}"), {"y": row["params"]["x"]})


def sweep_to_end(api: Api, values: range) -> list[Document]:
    body = {"runs": [{"params": {"x": x}} for x in values]}
    rows: list[Document] = api.send("POST", "/runs/flows/empty/sweep", body)
    any_with_status = f"/runs?group={rows[0]['group_id']}&limit=1&status="
    # Queued first: a run that starts between the two questions is caught by the second.
    poll(
        lambda: not any(api.get(any_with_status + status) for status in ("queued", "running")),
        pause=SWEEP_PAUSE,
        waiting_for="the sweep",
    )
    return rows
