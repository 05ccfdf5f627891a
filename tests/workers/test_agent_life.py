"""Attaching, leaving, dying and being turned away."""

import signal
import time

import pytest

from harness import GATED, eventually, is_alive, printed

STUCK = """
    import os, subprocess, time
    def process():
        print(os.getpid(), subprocess.Popen(["sleep", "600"]).pid)
        time.sleep(600)
"""


@pytest.mark.parametrize(("number", "seconds"), [(signal.SIGKILL, 2), (signal.SIGSTOP, 15)])
def test_a_worker_that_dies_or_freezes_fails_the_run_and_its_nodes_end(
    engine, agent, number, seconds
):
    worker = agent().attached()
    run = engine.start(engine.single(STUCK, device="gpu"))
    pids = [int(word) for word in printed(run, "\n").split()]

    worker.process.send_signal(number)

    assert "worker went away mid-call" in run.wait(seconds)["status_reason"]
    assert run.status == "error" and run["nodes"][0]["logs"]
    eventually(lambda: not any(map(is_alive, pids)), 10)


def test_nodes_end_when_the_engine_dies(serve, agent):
    engine = serve()
    worker = agent(engine=engine).attached()
    pids = [
        int(word)
        for word in printed(engine.start(engine.single(STUCK, device="gpu")), "\n").split()
    ]

    engine.process.kill()
    engine.process.wait()

    eventually(lambda: not any(map(is_alive, pids)), 10)
    assert worker.process.poll() is None


def test_the_first_sigterm_finishes_calls_and_takes_no_more(engine, agent, tmp_path):
    worker = agent("--parallel", "2").attached()
    flow = engine.single(GATED, inputs={"gate:str": str(tmp_path / "gate")}, device="gpu")
    run = engine.start(flow)
    printed(run, "waiting")

    worker.process.terminate()
    eventually(lambda: worker.listed()["draining"])
    late = engine.start(flow)
    (tmp_path / "gate").touch()

    assert run.wait().status == "ok" and worker.exit()[0] == 0
    assert late.refresh().status == "queued"
    late.cancel()


def test_the_second_sigterm_stops_the_calls(engine, agent):
    worker = agent().attached()
    run = engine.start(engine.single(STUCK, device="gpu"))
    pids = [int(word) for word in printed(run, "\n").split()]

    worker.process.terminate()
    eventually(lambda: worker.listed()["draining"])
    worker.process.terminate()

    assert worker.exit()[0] == 130 and "went away" in run.wait()["status_reason"]
    eventually(lambda: not any(map(is_alive, pids)), 10)


def test_an_idle_worker_can_stop_by_itself(agent):
    started = time.monotonic()

    code, log = agent("--max-idle", "0.5").exit()

    assert code == 0 and "Idle for 0.5 s" in log and time.monotonic() - started > 0.5


def test_workers_are_listed_and_named_after_their_token(engine, agent):
    first = agent(
        "--labels", "gpu, cuda12", "--parallel", "3", "--cpus", "5", "--gpus", "2"
    ).attached()
    agent(name="box-2", token=first.token).attached()

    listed = first.listed()

    expected = {
        "labels": ["gpu", "cuda12"],
        "max_parallel": 3,
        "cpus": 5,
        "gpus": 2,
        "in_flight": 0,
    }
    assert expected.items() <= listed.items() and listed["ram_mb"] > 0
    assert listed["python"].startswith("3.") and listed["last_seen"] >= listed["attached_at"]
    assert "gpu,cuda12  0/3" in engine.cli("workers").stdout


@pytest.mark.parametrize(
    ("flags", "options", "message"),
    [
        ((), {"token": "wrong"}, "no worker token"),
        (("--python", "/bin/false"), {}, "not a Python 3.9 or later"),
        (("--labels", "a/b"), {}, "labels[0]"),
        ((), {"url": "ftp://127.0.0.1"}, "It looks like ws://"),
    ],
)
def test_a_worker_that_cannot_work_stops_with_the_cause(agent, flags, options, message):
    code, log = agent(*flags, **options).exit()

    assert code == 1 and message in log


def test_another_protocol_version_stops_the_agent(box, agent):
    runner = box.folder / "runner.py"
    source = runner.read_text()
    runner.write_text(source.replace("PROTOCOL = 1", "PROTOCOL = 99"))
    try:
        code, log = agent().exit()
    finally:
        runner.write_text(source)

    assert code == 1 and "protocol 1, and the worker 99" in log


def test_tokens_are_minted_listed_and_revoked(engine, agent, name):
    token = engine.cli("workers", "token", name).stdout.strip()
    worker = agent(name=name, token=token).attached()
    assert name in engine.cli("workers", "tokens").stdout
    assert token not in engine.http("GET", "/workers/tokens").body.decode()

    assert engine.cli("workers", "revoke", name).returncode == 0

    code, log = worker.exit()
    assert code == 1 and "revoked" in log
    assert agent(name=name, token=token).exit()[0] == 1
    assert engine.http("DELETE", f"/workers/tokens/{name}").status == 404
