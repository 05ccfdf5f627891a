"""Labels, waiting, and GPUs as slots."""

import os

import pytest

from harness import GATED, eventually, node, nodes_of, printed, write_files

EMPTY = "def process(x):\n    return {'y': x}"
CARDS = """
    import os, time
    def process(gate, x):
        print(os.environ.get("CUDA_VISIBLE_DEVICES", "unset"), os.getpid())
        while not os.path.exists(gate):
            time.sleep(0.01)
"""


def sweep(engine, flow, count):
    return engine.client.sweep(flow, [{"params": {"x": x}} for x in range(count)], no_cache=True)


def with_status(engine, flow, status):
    return engine.client.runs(flow, 1000, status=status)


def test_runs_wait_queued_for_a_label_and_hold_nobody_up(serve, agent):
    engine = serve("--max-runs", "1")
    flow = engine.single(EMPTY, ["y"], {"x": 0}, device="gpu")
    runs = sweep(engine, flow, 500)
    agent("--labels", "other", name="other", engine=engine).attached()

    assert engine.result(engine.single(EMPTY, ["y"], {"x": 3})) == {"y": 3}
    waiting = with_status(engine, flow, "queued")
    assert {run["status_reason"] for run in waiting} == {
        "Waiting for a free worker labelled 'gpu' to run work."
    }
    assert len(waiting) == 500 and runs[1].cancel().status == "cancelled"
    assert "labelled 'gpu'" in engine.cli("run", flow, "--no-sync").stdout

    agent(engine=engine)

    assert [run.wait().result for run in runs[2:]] == [{"y": x} for x in range(2, 500)]
    assert runs[0].wait()["status_reason"] == ""


def test_waiting_runs_survive_a_restart_and_the_agent_finds_its_way_back(serve, agent):
    engine = serve()
    flow = engine.single(EMPTY, ["y"], {"x": 4}, device="late")
    waiting = engine.start(flow)
    worker = agent(engine=engine).attached()
    engine.stop()

    worker.engine = engine = serve(env={"FLUKSIO_PORT": engine.url.rpartition(":")[2]})

    worker.attached()
    agent("--labels", "late", name="late", engine=engine)
    assert engine.client.run(waiting.id, wait=30)["result"] == {"y": 4}


def test_prefer_uses_a_worker_only_if_there_is_one(engine, agent):
    flow = engine.single(EMPTY, ["y"], {"x": 1}, device="gpu", device_policy="prefer")
    assert engine.execute(flow)["nodes"][0]["worker"] == "local"

    agent().attached()

    assert engine.execute(flow)["nodes"][0]["worker"] == "box"


def test_a_run_whose_worker_left_between_nodes_waits_and_goes_on(serve, agent, name, tmp_path):
    engine = serve("--max-runs", "1")
    step = "def process({0}):\n    return {{'{1}': {0} + 1}}"
    pause = GATED.replace("(gate):", "(gate, a):", 1) + "    return {'b': a}"
    nodes = [
        node("first", step.format("x", "a"), ["x"], ["a"], device="gpu"),
        node("pause", pause, ["gate:str", "a"], ["b"]),
        node("last", step.format("b", "c"), ["b"], ["c"], device="gpu"),
    ]
    worker = agent(engine=engine).attached()
    run = engine.start(engine.publish(name, nodes, {"x": 0, "gate:str": str(tmp_path / "gate")}))
    printed(run, "waiting")
    worker.stop()
    (tmp_path / "gate").touch()

    eventually(lambda: "labelled 'gpu' to run last" in run.refresh()["status_reason"])
    assert run.status == "running"
    assert engine.result(engine.single(EMPTY, ["y"], {"x": 3})) == {"y": 3}  # its slot is free
    agent(name="second", engine=engine)
    assert run.wait().result["c"] == 2 and nodes_of(run)["last"]["worker"] == "second"


def gated(engine, tmp_path, **details):
    return engine.single(CARDS, inputs={"gate:str": str(tmp_path / "gate"), "x": 0}, **details)


def test_calls_go_to_the_least_busy_worker_whatever_max_runs_is(serve, agent, tmp_path):
    engine = serve("--max-runs", "1")
    for name in ("a", "b"):
        agent("--parallel", "3", name=name, engine=engine).attached()
    busy = engine.start(engine.single(GATED, inputs={"gate:str": str(tmp_path / "gate")}))
    printed(busy, "waiting")

    runs = sweep(engine, gated(engine, tmp_path, device="gpu"), 4)

    assert [printed(run, "\n").split()[0] for run in runs] == ["unset"] * 4
    assert sorted(run["nodes"][0]["worker"] for run in runs) == ["a", "a", "b", "b"]


@pytest.mark.parametrize(
    ("resources", "at_once"), [(None, ["4", "5", "6", "7"]), ({"gpus": 2}, ["4,5", "6,7"])]
)
def test_a_sweep_fills_a_workers_cards_and_never_doubles_up(
    engine, agent, tmp_path, resources, at_once
):
    worker = agent("--parallel", "8", env={"CUDA_VISIBLE_DEVICES": "4,5,6,7"}).attached()
    flow = gated(engine, tmp_path, device="gpu", resources=resources)

    runs = sweep(engine, flow, 9)

    assert sorted(printed(run, "\n").split()[0] for run in runs[: len(at_once)]) == at_once
    waiting = with_status(engine, flow, "queued")
    assert len(waiting) == 9 - len(at_once) and worker.listed()["gpus"] == 4
    eventually(lambda: all(run["status_reason"] for run in with_status(engine, flow, "queued")))
    (tmp_path / "gate").touch()
    assert {run.wait().status for run in runs} == {"ok"}


def test_the_engines_own_gpus_are_counted_and_handed_out(serve, tmp_path):
    listing = "#!/bin/sh\nprintf 'GPU 0: A (UUID: GPU-a)\\nGPU 1: B (UUID: GPU-b)\\n'"
    write_files(tmp_path, {"bin/nvidia-smi": listing})
    (tmp_path / "bin/nvidia-smi").chmod(0o755)
    engine = serve("--max-runs", "1", env={"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"})

    runs = sweep(engine, gated(engine, tmp_path, resources={"gpus": 1}), 3)

    assert sorted(printed(run, "\n").split()[0] for run in runs[:2]) == ["0", "1"]
    assert runs[2].refresh().status == "queued"
    too_many = engine.start(gated(engine, tmp_path, resources={"gpus": 3}))
    assert too_many["status_reason"] == "Waiting for 3 GPUs, here or on a worker, to run work."


def test_a_card_is_handed_on_only_when_its_last_user_is_gone(engine, agent, tmp_path):
    agent("--gpus", "1", "--parallel", "4").attached()
    # The lock stands for the card's memory: it is held until every process that has it is gone.
    source = f"""
        import fcntl, os, subprocess
        def process(x):
            card = open({str(tmp_path)!r} + "/card" + os.environ["CUDA_VISIBLE_DEVICES"], "w")
            fcntl.flock(card, fcntl.LOCK_EX | fcntl.LOCK_NB)
            subprocess.Popen(["sleep", "600"], pass_fds=[card.fileno()])
            if x % 2 == 0:
                raise MemoryError("out of memory")
    """

    runs = sweep(engine, engine.single(source, inputs={"x": 0}, device="gpu"), 6)

    reasons = [run.wait()["status_reason"].rpartition(": ")[2] for run in runs]
    assert reasons == ["out of memory", ""] * 3


def test_more_gpus_than_the_environment_allows_are_refused(agent):
    code, log = agent("--gpus", "2", env={"CUDA_VISIBLE_DEVICES": "3"}).exit()

    assert code == 1 and "CUDA_VISIBLE_DEVICES allows 1" in log


def test_a_free_slot_is_not_kept_for_runs_that_are_still_preparing(serve, agent, name, tmp_path):
    engine = serve("--max-runs", "4")
    agent("--parallel", "1", engine=engine).attached()
    nodes = [
        node("prepare", GATED + "    return {'x': 1}", ["gate:str"], ["x"]),
        node("train", EMPTY, ["x"], ["y"], device="gpu"),
    ]
    engine.publish(name, nodes, {"gate:str": str(tmp_path / "gate")})
    preparing = [engine.start(name) for _ in range(2)]
    for run in preparing:
        printed(run, "waiting")

    other = engine.start(engine.single(EMPTY, ["y"], {"x": 3}, device="gpu"))

    assert other.wait(10).result == {"y": 3}
    (tmp_path / "gate").touch()
    assert [run.wait().status for run in preparing] == ["ok", "ok"]


def test_a_card_is_not_kept_for_a_run_that_waits_for_equal_work(engine, agent, tmp_path):
    agent("--gpus", "2").attached()
    flow = engine.single(CARDS, [], {"gate:str": str(tmp_path / "gate"), "x": 0}, device="gpu")

    runs = engine.client.sweep(flow, [{"params": {"x": x}} for x in (1, 1, 1, 2)])

    printed(runs[-1], " ")
    (tmp_path / "gate").touch()
    assert [run.wait().status for run in runs] == ["ok"] * 4
