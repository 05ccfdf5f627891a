"""Equal work in flight executes once."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import FLUKSIO, environment, eventually, node, nodes_of

# The folder comes reversed, and posix.access is not watched, so that opening the gate is no
# change of the node's data.
GATED = """
import os, posix, time
def process(folder):
    with open(folder[::-1] + "/ledger", "a") as ledger:
        ledger.write("executed\\n")
    while not posix.access(folder[::-1] + "/open", 0):
        time.sleep(0.01)
    return {"draw": os.urandom(8).hex()}
"""


def gated(engine, name, folder):
    stage = node("slow", GATED, ["folder:str"], ["draw:str"])
    tail = node("tail", "def process(draw, i):\n    return {'y': i}", ["draw:str", "i"], ["y"])
    return engine.publish(name, [stage, tail], {"folder:str": str(folder)[::-1], "i": 0})


def executions(folder):
    ledger = Path(folder, "ledger")
    return ledger.read_text().split() if ledger.exists() else []


def waiting(runs):
    return [run for run in runs if "executing" in run.refresh()["status_reason"]]


def test_equal_work_in_flight_executes_once(serve, name, tmp_path):
    engine = serve("--max-runs", "6")
    runs = engine.client.sweep(
        gated(engine, name, tmp_path), [{"params": {"i": i}} for i in range(6)]
    )
    eventually(lambda: len(waiting(runs)) == 5)
    (tmp_path / "open").touch()

    statuses = sorted(nodes_of(run.wait())["slow"]["status"] for run in runs)

    assert statuses == ["cached"] * 5 + ["ok"] and len(executions(tmp_path)) == 1
    assert len({run.result["draw"] for run in runs}) == 1
    assert [run.result["y"] for run in runs] == list(range(6))


def test_another_run_takes_over_from_a_cancelled_one(engine, name, tmp_path):
    first = engine.client.submit(gated(engine, name, tmp_path))
    eventually(lambda: executions(tmp_path))
    quitter, *others = engine.client.sweep(name, [{"params": {"i": i}} for i in range(3)])
    eventually(lambda: len(waiting([quitter, *others])) == 3)

    assert quitter.cancel().wait().status == first.cancel().wait().status == "cancelled"
    eventually(lambda: len(executions(tmp_path)) == 2)
    (tmp_path / "open").touch()

    assert sorted(nodes_of(run.wait())["slow"]["status"] for run in others) == ["cached", "ok"]
    assert len(executions(tmp_path)) == 2


@pytest.mark.embedded
@pytest.mark.parametrize("killed", [False, True])
def test_executors_share_work_in_flight(serve, name, tmp_path, killed):
    engine = serve()
    command = [FLUKSIO, "run", gated(engine, name, tmp_path), "--local", "--no-sync"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment()) as other:
        eventually(lambda: executions(tmp_path))
        run = engine.client.submit(name, {"i": 1})
        eventually(lambda: waiting([run]))
        if killed:
            os.kill(other.pid, signal.SIGKILL)
            eventually(lambda: len(executions(tmp_path)) == 2)
        (tmp_path / "open").touch()

    assert nodes_of(run.wait())["slow"]["status"] == ("ok" if killed else "cached")
    assert len(executions(tmp_path)) == 1 + killed
