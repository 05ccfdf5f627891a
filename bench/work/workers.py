"""Nodes on a worker that dials in over loopback. Each side uses its own worker."""

import hashlib
import random
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil

from bench import flows
from bench.api import HOST, PREFIX
from bench.commands import environment_for
from bench.engine import Engine, process_tree, serving, stop
from bench.flows import Node, port
from bench.installs import REPOSITORY
from bench.measuring import BenchError, Side, Skipped, expect, median, poll, timed
from bench.work import series
from bench.work.runs import EMPTY_NODE

LABEL = NAME = "box"
AGENT = REPOSITORY / "worker" / "fluksio_worker" / "agent.py"
MEBIBYTES = 1024
PAUSE = 0.005
LONG_PAUSE = 0.05

# The peer's records say `local` wherever a node ran, so a node is asked where it is.
PROBE = """
import os


def process(x):
    return {"y": int(os.environ.get("ON_WORKER", 0))}
"""
TORCH = """
import torch


def process(x):
    weight = torch.nn.Parameter(torch.tensor(float(x)))
    optimiser = torch.optim.SGD([weight], lr=1.0)
    weight.backward()
    optimiser.step()
    return {"y": round(weight.item())}
"""
# The nodes hold the stopwatch, so making and checking the bytes is not billed.
SAVE = f"""
import random, tempfile, time
import fluksio


def process(x):
    block = random.Random(x).randbytes(2**20)
    with tempfile.NamedTemporaryFile() as file:
        for _ in range({MEBIBYTES}):
            file.write(block)
        file.flush()
        started = time.perf_counter()
        reference = fluksio.save_artifact(file.name)
        return {{"saved": {{"blob": reference, "seconds": time.perf_counter() - started}}}}
"""
LOAD = """
import hashlib, time
import fluksio


def process(saved):
    started = time.perf_counter()
    path = fluksio.load_artifact(saved["blob"])
    seconds, sha = time.perf_counter() - started, hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(2**20):
            sha.update(block)
    return {"up": saved["seconds"], "down": seconds, "digest": sha.hexdigest()}
"""
MOVING_NODES = [
    Node("save", SAVE, "x", [port("saved", "json")], LABEL),
    Node(
        "load",
        LOAD,
        "saved",
        [port("up", "float"), port("down", "float"), port("digest", "str")],
        LABEL,
        required_dtype="json",
    ),
]


@contextmanager
def attached(side: Side, engine: Engine, *flags: str | Path) -> Iterator[int]:
    """Start a worker, and give its process id. Publish first: later, the peer stalls on it."""
    flows.publish(engine.api, "probe", [Node("probe", PROBE, "x", [port("y")], LABEL)])
    token = engine.api.send("POST", "/workers/tokens", {"name": NAME})["token"]
    folder = engine.folder.with_name("worker")
    folder.mkdir()
    command: list[str | Path] = [side.executable.with_name("fluksio-worker")]
    if side.name == "ours":
        command = [side.executable.with_name("python"), AGENT, "--cache-dir", folder]
    url = f"ws://{HOST}:{engine.api.port}{PREFIX}/workers/attach"
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(
            [*command, "--url", url, "--token", token, "--name", NAME, "--labels", LABEL, *flags],
            cwd=folder,
            env=environment_for(side.executable) | {"ON_WORKER": "1"},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )

    def is_listed() -> bool:
        if process.poll() is not None:
            raise BenchError(f"The worker stopped: {(folder / 'log').read_text()}")
        return bool(engine.api.get("/workers"))

    try:
        poll(is_listed, pause=LONG_PAUSE, waiting_for="the worker")
        flows.check_run(flows.run_to_result(engine.api, "probe", 0), {"y": 1})
        yield process.pid
    finally:
        stop(process)


def time_remote(engine: Engine, x: int, y: int, pause: float = flows.RESULT_PAUSE) -> float:
    seconds, run = timed(lambda: flows.run_to_result(engine.api, "remote", x, pause))
    flows.check_run(run, {"y": y})
    return seconds


def empty_node(side: Side) -> float:
    with serving(side) as engine:
        flows.publish(engine.api, "remote", [replace(EMPTY_NODE, device=LABEL)])
        with attached(side, engine):
            return median(side, lambda x: time_remote(engine, x, x), repeats=40, warmups=5)


def second_torch_run(side: Side) -> float:
    """Submitted the moment that the first has ended, on a new engine and worker each time."""
    python = side.torch_python
    if python is None:
        raise Skipped("give --torch-python, an interpreter that has PyTorch")

    def sample(_: int) -> float:
        with serving(side) as engine:
            flows.publish(engine.api, "remote", [Node("step", TORCH, "x", [port("y")], LABEL)])
            with attached(side, engine, "--python", python):
                time_remote(engine, 1, 0, PAUSE)
                return time_remote(engine, 2, 1, PAUSE)

    return median(side, sample, repeats=5, warmups=0)


def remote_yields_against_local(side: Side) -> float:
    with serving(side) as engine, attached(side, engine):
        remote = series.time_yields(side, engine, replace(series.YIELDING_NODE, device=LABEL))
    return remote / series.yields(side)


class Transfer(NamedTuple):
    bytes_per_second: float
    """In the slower direction."""
    peak_memory: float


@cache
def transfer(side: Side) -> Transfer:
    peak = 0

    def finished(run_id: str) -> bool:
        nonlocal peak
        for process in (*process_tree(engine.pid), *process_tree(worker)):
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
        return engine.api.get(f"/runs/{run_id}")["status"] not in ("queued", "running")

    def sample(x: int) -> float:
        run_id = flows.submit(engine.api, "mover", x)
        poll(lambda: finished(run_id), pause=2 * LONG_PAUSE, waiting_for=f"run {run_id}")
        result = flows.wait(engine.api, run_id)["result"]
        block, sha = random.Random(x).randbytes(2**20), hashlib.sha256()
        for _ in range(MEBIBYTES):
            sha.update(block)
        expect("digest", result["digest"], sha.hexdigest())
        return MEBIBYTES * 2**20 / float(max(result["up"], result["down"]))

    # With no cache on the worker, what it has just saved must come back over the wire.
    with serving(side) as engine, attached(side, engine, "--cache-size", "0") as worker:
        flows.publish(engine.api, "mover", MOVING_NODES)
        return Transfer(median(side, sample, repeats=3, warmups=0), peak)


def transfer_rate(side: Side) -> float:
    return transfer(side).bytes_per_second


def transfer_memory(side: Side) -> float:
    return transfer(side).peak_memory
