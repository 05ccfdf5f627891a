"""The work that MLflow and Prefect share with us, each through its own Python library.

MLflow writes to SQLite from the script's process, with points in batches of its greatest size.
Prefect's flows run in the script's process, beside a `prefect server` that is already up.
"""

import json
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from bench import flows, installs
from bench.api import HOST
from bench.commands import environment_for, run_command, write_files
from bench.engine import serving, stop
from bench.measuring import Measure, Side, expect, median, poll, timed
from bench.services import free_port, is_listening
from bench.work import runs, series
from fluksio.sdk.client import Client

RUNS = 10_000
TIMING = """
import json, statistics, sys, time

def median(work, repeats, warmups=1):
    samples = []
    for number in range(1, warmups + repeats + 1):
        started = time.perf_counter()
        work(number)
        samples.append(time.perf_counter() - started)
    return statistics.median(samples[warmups:])
"""
MLFLOW = f"""
import mlflow
from mlflow.entities import Metric, Param

mlflow.set_tracking_uri("sqlite:///mlflow.db")
client, logged = mlflow.MlflowClient(), []

def record(x):
    with mlflow.start_run():
        mlflow.log_param("x", x)
        mlflow.log_metric("y", x)

def log(x):
    logged.append(client.create_run("0").info.run_id)
    for first in range(0, {series.POINTS}, 1000):
        now = int(time.time() * 1000)
        points = [Metric("loss", x + s / 4, now, s) for s in range(first, first + 1000)]
        client.log_batch(logged[-1], points)

def read(x):
    assert len(client.get_metric_history(logged[0], "loss")) == {series.POINTS}

def search(x):
    order = ["metrics.y DESC"]
    found = client.search_runs([many], "metrics.y > 5000", max_results=50, order_by=order)
    assert [run.data.metrics["y"] for run in found] == list(range({RUNS} - 1, {RUNS} - 51, -1))

figures = {{"record": median(record, 60, 10), "log": median(log, 1, 0), "read": median(read, 3)}}
many = client.create_experiment("many")
for x in range({RUNS}):
    run = client.create_run(many).info.run_id
    client.log_batch(run, [Metric("y", x, 0, 0)], [Param("x", str(x))])
print(json.dumps(figures | {{"search": median(search, 10)}}))
"""
PREFECT = f"""
from prefect import flow, task

@task
def add(x):
    return x + 1

@flow
def chain(x, length):
    for _ in range(length):
        x = add(x)
    return x

def run(x, length):
    assert chain(x, length) == x + length

one, many = median(lambda x: run(x, 1), 30, 5), median(lambda x: run(x, {runs.CHAIN_LENGTH}), 10, 2)
print(json.dumps({{"record": one, "chain": many}}))
"""


def _script(python: Path, folder: Path, source: str, **variables: str) -> dict[str, float]:
    write_files(folder, {"work.py": TIMING + source})
    printed = run_command(python, "work.py", cwd=folder, variables=variables)
    return dict(json.loads(printed.splitlines()[-1]))


@cache
def _mlflow(side: Side) -> dict[str, float]:
    with tempfile.TemporaryDirectory(prefix="mlflow-bench-") as folder:
        return _script(installs.prepare_rival(side, "mlflow"), Path(folder), MLFLOW)


@cache
def _prefect(side: Side) -> dict[str, float]:
    python, number = installs.prepare_rival(side, "prefect"), free_port()
    prefect = python.with_name("prefect")
    with tempfile.TemporaryDirectory(prefix="prefect-bench-") as folder:
        variables = {"PREFECT_HOME": folder, "PREFECT_API_URL": f"http://{HOST}:{number}/api"}
        server = subprocess.Popen(
            [prefect, "server", "start", "--host", HOST, "--port", str(number)],
            env=environment_for(prefect) | variables,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            poll(lambda: is_listening(number), pause=0.5, waiting_for="Prefect's server")
            return _script(python, Path(folder), PREFECT, **variables)
        finally:
            stop(server)


@cache
def _ours(side: Side) -> dict[str, float]:
    with serving(side) as engine:
        api, client = engine.api, Client(f"http://{HOST}:{engine.api.port}", engine.api.token)
        flows.publish(api, "empty", [runs.EMPTY_NODE])
        flows.publish(api, "curve", [series.YIELDING_NODE])
        runs.publish_chain(api)

        def running(flow: str, repeats: int, result: str, gain: int = 0) -> float:
            def sample(number: int) -> float:
                x = -1000 * number
                seconds, run = timed(lambda: client.submit(flow, {"x": x}).wait())
                expect("result", run.result, {result: x + gain})
                return seconds

            return median(side, sample, repeats=repeats, warmups=repeats // 6 + 1)

        def read(_: int) -> float:
            seconds, points = timed(lambda: client.metrics(curve, "loss"))
            expect("points", len(points), series.POINTS)
            return seconds

        def search(_: int) -> float:
            query = {"where": "metric.y > 5000", "sort": "metric.y", "results": True}
            seconds, found = timed(lambda: client.runs("empty", 50, **query))
            expect("runs", [run["result"]["y"] for run in found], [*range(RUNS - 1, RUNS - 51, -1)])
            return seconds

        figures = {"record": running("empty", 60, "y"), "log": running("curve", 3, "y")}
        curve, length = client.runs("curve", 1)[0]["id"], runs.CHAIN_LENGTH
        figures |= {
            "read": median(side, read, repeats=3),
            "chain": running("chain", 10, f"v{length}", length),
        }
        runs.sweep_to_end(api, range(RUNS))
        return figures | {"search": median(side, search, repeats=10)}


def ours(work: str) -> Measure:
    return lambda side: _ours(side)[work]


def mlflow(work: str) -> Measure:
    return lambda side: _mlflow(side)[work]


def prefect(work: str) -> Measure:
    return lambda side: _prefect(side)[work]
