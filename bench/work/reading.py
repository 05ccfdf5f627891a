"""How fast what ran is read back: comparisons, exports, the table of runs and charts."""

import csv
import json
import random
import socket
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache

import psutil
from playwright.sync_api import sync_playwright
from websockets.client import ClientProtocol
from websockets.uri import parse_uri

from bench import flows, seeding
from bench.api import HOST, PREFIX
from bench.commands import environment_for
from bench.engine import Engine, read_token, serving
from bench.flows import Document, Node, port
from bench.measuring import Side, expect, median, poll, timed
from bench.services import program
from bench.work.runs import EMPTY_NODE
from bench.work.series import PAUSE, YIELDING_NODE

CURVES, POINTS = 5, 20_000
HISTORY, SWEEP, PAGE = 100_000, 500, 50
LONG_CURVE, SPIKE = 1_000_000, 100.0
STALLED_TABS = 10
NEXT_FRAME = """
new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))
"""

SOURCE = f"""
def process(x):
    for step in range({POINTS}):
        yield {{"loss": x + step / 7}}
    return {{"y": x}}
"""
TRAINING_NODE = Node("fit", SOURCE, "x", [port("loss", "float", stream=True), port("y")])


def compare(side: Side) -> float:
    return _compare_and_export(side)[0]


def export(side: Side) -> float:
    return _compare_and_export(side)[1]


@cache  # One set of curves feeds both rows.
def _compare_and_export(side: Side) -> tuple[float, float]:
    with serving(side) as engine:
        api, numbers = engine.api, range(1, CURVES + 1)
        flows.publish(api, "train", [TRAINING_NODE])
        ids = {flows.run_to_result(api, "train", x, PAUSE)["id"]: x for x in numbers}
        curves = [[[step, x + step / 7] for step in range(POINTS)] for x in numbers]
        compared = f"/runs/series/compare?ids={','.join(ids)}&metric=train.loss"

        def lines(answer: bytes) -> list[list[list[float]]]:
            return [line["points"] for line in json.loads(answer)["lines"]]

        def exported(answer: bytes) -> list[list[list[float]]]:
            found: dict[str, list[list[float]]] = {run: [] for run in ids}
            for row in csv.DictReader(answer.decode().splitlines()):
                found[row["run"]].append([int(row["step"]), float(row["value"])])
            return list(found.values())

        def measure(path: str, read: Callable[[bytes], object]) -> float:
            def sample(_: int) -> float:
                seconds, answer = timed(lambda: api.exchange("GET", path))
                expect("curves", read(answer), curves)
                return seconds

            return median(side, sample, repeats=5)

        poll(lambda: lines(api.exchange("GET", compared)) == curves, pause=1, waiting_for="points")
        return measure(compared, lines), measure("/runs/export/metrics?flow=train", exported)


@contextmanager
def seeded(side: Side, changes: list[Document]) -> Iterator[tuple[Engine, list[str]]]:
    with serving(side) as engine:
        flows.publish(engine.api, "model", [EMPTY_NODE])
        model = flows.run_to_result(engine.api, "model", 1)["id"]
        with seeding.store_of(engine) as database:
            ids = seeding.add_runs(database, model, changes)
        yield engine, ids


@contextmanager
def _long_curves(side: Side, count: int) -> Iterator[tuple[Engine, list[str]]]:
    changes = [{"flow": "train", "params": {"x": x}, "result": {}} for x in range(count)]
    with seeded(side, changes) as (engine, ids):
        points = seeding.noisy_curve(LONG_CURVE)
        points.values[LONG_CURVE // 3] = SPIKE
        with seeding.store_of(engine) as database:
            for run in ids:
                seeding.add_series(database, run, "train.loss", points)
        yield engine, ids


def past_run(number: int, draw: random.Random) -> Document:
    model = {"depth": draw.choice([2, 4, 8]), "width": 256, "activation": "gelu", "dropout": 0.1}
    params = {"lr": 10 ** -draw.uniform(1, 5), "epochs": number // SWEEP, "data": "digits"}
    return {
        "flow": "train",
        "status": "ok" if number % 20 else "error",
        "seed": number % 5,
        "group_id": f"{number // SWEEP:016x}",
        "params": params | {"model": model},
        "result": {"score": draw.random(), "final": {"loss": draw.random(), "steps": 4000}},
    }


def table_page(side: Side) -> float:
    return _table(side)[1]


def first_table_page(side: Side) -> float:
    return _table(side)[0]


@cache
def _table(side: Side) -> tuple[float, float]:
    """The first look at a history, and then the slower of two sorts with a new run before each."""
    draw = random.Random(0)
    history = [past_run(number, draw) for number in range(HISTORY)]
    chosen = [run for run in history if run["status"] == "ok"]
    with seeded(side, history) as (engine, _):
        first, _ = timed(lambda: engine.api.get("/runs/table"))

        def measure(column: str, values: list[float]) -> float:
            def sample(number: int) -> float:
                flows.run_to_result(engine.api, "model", number)
                path = f"/runs/table?flow=train&status=ok&sort={column}&offset={number * PAGE}"
                seconds, page = timed(lambda: engine.api.get(path))
                expect("total", page["total"], len(chosen))
                shown = [run["values"][column] for run in page["runs"]]
                expect("page", shown, values[number * PAGE :][:PAGE])
                return seconds

            values.sort(reverse=True)
            return median(side, sample, repeats=15)

        return first, max(
            measure("param.lr", [run["params"]["lr"] for run in chosen]),
            measure("metric.score", [run["result"]["score"] for run in chosen]),
        )


def long_curves(side: Side) -> float:
    with _long_curves(side, 20) as (engine, ids):
        path = f"/runs/series/curves?ids={','.join(ids)}&metric=loss"

        def sample(_: int) -> float:
            seconds, answer = timed(lambda: engine.api.get(path))
            found = [(line["count"], max(line["ys"])) for line in answer["lines"]]
            expect("curves", found, [(LONG_CURVE, SPIKE)] * len(ids))
            return seconds

        return median(side, sample, repeats=5)


def long_curves_drawn(side: Side) -> float:
    """In headless Chromium, until the frame after the chart has said how many points it shows."""
    with _long_curves(side, 20) as (engine, ids), sync_playwright() as playwright:
        url = f"http://127.0.0.1:{engine.api.port}"
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        page.request.post(f"{url}/api/v1/session", data={"token": engine.api.token})

        def sample(_: int) -> float:
            page.goto("about:blank")
            page.goto(f"{url}/compare?ids={','.join(ids)}", wait_until="commit")
            page.wait_for_function(
                f"() => document.body?.innerText.includes('{20 * LONG_CURVE:,}')"
            )
            return float(page.evaluate(NEXT_FRAME)) / 1000

        return median(side, sample, repeats=5)


def export_memory(side: Side) -> float:
    """The most that the engine or the command held while ten million points went into a file."""
    with _long_curves(side, 10) as (engine, ids):
        command = subprocess.Popen(
            [side.executable, "export", "metrics", "--flow", "train", "-o", "points.csv"],
            cwd=engine.folder,
            env=environment_for(side.executable),
        )
        watched, most = [psutil.Process(engine.pid), psutil.Process(command.pid)], 0

        def ended() -> bool:
            nonlocal most
            with suppress(psutil.NoSuchProcess):
                most = max(most, *(process.memory_info().rss for process in watched))
            return command.poll() is not None

        poll(ended, pause=PAUSE, waiting_for="the export")
        expect("exit status", command.returncode, 0)
        with (engine.folder / "points.csv").open("rb") as file:
            expect("lines", sum(1 for _ in file), len(ids) * LONG_CURVE + 1)
        return most


def stalled_tabs(side: Side) -> float:
    """How long a run of 100,000 yields takes beside sockets that nobody reads, against alone."""
    with serving(side) as engine, ExitStack() as cleanup:
        flows.publish(engine.api, "curve", [YIELDING_NODE])

        def measure(first_x: int) -> float:
            def sample(x: int) -> float:
                return timed(lambda: flows.run_to_result(engine.api, "curve", first_x + x, PAUSE))[
                    0
                ]

            # The warm-up fills the sockets' buffers, which is what makes them stalled.
            return median(side, sample, repeats=10)

        alone = measure(0)
        for _ in range(STALLED_TABS):
            cleanup.enter_context(_unread_socket(engine))
        return measure(1000) / alone


def _unread_socket(engine: Engine) -> socket.socket:
    url = json.loads((engine.folder / ".fluksio" / "client.json").read_text())["url"]
    path = f"{PREFIX}/flows/ws?token={read_token(engine.folder)}"
    protocol = ClientProtocol(parse_uri(f"ws{url.removeprefix('http')}{path}"))
    protocol.send_request(protocol.connect())
    connection = socket.create_connection((HOST, protocol.uri.port))
    connection.sendall(b"".join(protocol.data_to_send()))
    expect("handshake", connection.recv(12), b"HTTP/1.1 101")
    return connection
