"""Cancels and timeouts: SIGTERM, a grace period, SIGKILL, and nothing left."""

import time

import pytest

from harness import PATIENCE, is_alive, logs_of, node, nodes_of, printed, stream, values_of

PARENT = """
    import subprocess, time
    def process():
        plain = subprocess.Popen(["sleep", "600"])
        apart = subprocess.Popen(["sleep", "600"], start_new_session=True)
        script = "sleep 600 > /dev/null 2>&1 & echo $!"
        orphan = subprocess.check_output(script, shell=True, start_new_session=True)
        print(plain.pid, apart.pid, int(orphan), "started")
        yield {"loss": 0.5}
        time.sleep(%d)
"""


def survivors(run):
    pids = [int(word) for word in logs_of(run).split()[:-1]]
    assert pids
    return list(filter(is_alive, pids))


def test_a_cancel_right_after_submit_always_holds(engine):
    flow = engine.single("import time\ndef process(): time.sleep(600)")
    runs = []
    for _ in range(200):
        runs.append(engine.start(flow))
        engine.client.cancel(runs[-1].id)
    assert {run.wait(PATIENCE).status for run in runs} == {"cancelled"}


def test_a_cancel_that_races_the_end_never_changes_an_outcome(engine):
    flow = engine.single("def process(): pass")
    answers = [engine.client.cancel(engine.start(flow).id) for _ in range(200)]
    for answer in answers:
        final = engine.client.run(answer["id"], wait=PATIENCE)["status"]
        assert final == ("ok" if answer["status"] == "ok" else "cancelled")


def test_a_cancel_leaves_no_descendant_and_keeps_logs_and_points(engine):
    run = engine.start(engine.single(PARENT % 600, [stream("loss")]))
    printed(run, "started")
    assert len(survivors(run)) == 3
    assert run.cancel().wait(PATIENCE).status == "cancelled"
    assert survivors(run) == []
    assert (nodes_of(run)["work"]["status"], values_of(run)) == ("cancelled", [0.5])


def test_a_timeout_leaves_no_descendant_and_keeps_logs_and_points(engine):
    run = engine.execute(engine.single(PARENT % 600, [stream("loss")], timeout=2))
    assert run.status == "error"
    assert "silent for more than 2 s" in run["status_reason"]
    assert (survivors(run), values_of(run)) == ([], [0.5])


def test_a_run_that_ends_well_leaves_no_descendant(engine):
    run = engine.execute(engine.single(PARENT % 0, [stream("loss")]))
    assert (run.status, survivors(run)) == ("ok", [])


@pytest.mark.parametrize("ending", ["sys.exit(1)", "stopped.append(True)"])
def test_a_stopped_node_has_time_to_save_a_checkpoint(engine, ending):
    source = f"""
        import signal, sys, time, fluksio
        stopped = []
        def checkpoint(*arguments):
            time.sleep(0.2)
            fluksio.save_artifact(b"epoch 7", "last.ckpt")
            fluksio.emit(loss=0.25)
            print("saved")
            {ending}
        def process():
            signal.signal(signal.SIGTERM, checkpoint)
            print("training")
            while not stopped:
                time.sleep(0.01)
    """
    run = engine.start(engine.single(source, [stream("loss")]))
    printed(run, "training")
    assert run.cancel().wait(PATIENCE).status == "cancelled"
    assert run.download("last.ckpt") == b"epoch 7"
    assert (logs_of(run), values_of(run)) == ("training\nsaved\n", [0.25])


def test_a_node_that_ignores_sigterm_is_killed_after_the_grace(engine):
    source = """
        import os, signal, subprocess, time
        def process():
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            print(os.getpid(), subprocess.Popen(["sleep", "600"]).pid, "deaf")
            time.sleep(600)
    """
    run = engine.start(engine.single(source))
    printed(run, "deaf")
    cancelled_at = time.monotonic()
    assert run.cancel().wait(PATIENCE).status == "cancelled"
    assert time.monotonic() - cancelled_at >= 2
    assert survivors(run) == []


def test_a_cancel_stops_every_branch_and_spares_other_runs(engine, name):
    source = "import time\ndef process(**inputs):\n    print('up')\n    time.sleep(600)"
    nodes = [node("a", source, [], ["x"]), node("b", source), node("after", source, ["x"])]
    engine.publish(name, nodes)
    run, other = engine.start(name), engine.start(name)
    for each in (run, other):
        printed(each, "up\nup\n")
    statuses = {id: n["status"] for id, n in nodes_of(run.cancel().wait(PATIENCE)).items()}
    assert statuses == {"a": "cancelled", "b": "cancelled", "after": "skipped"}
    assert other.refresh().status == "running"
    assert other.cancel().wait(PATIENCE).status == "cancelled"


def test_a_timeout_measures_silence_and_not_duration(engine):
    source = """
        import time
        def process():
            for step in range(20):
                time.sleep(0.1)
                yield {"step": step}
    """
    assert engine.result(engine.single(source, [stream("step:int")], timeout=1)) == {"step": 19}


def test_printing_does_not_hold_off_a_timeout(engine):
    source = "import time\ndef process():\n    while True: print('stuck'); time.sleep(0.01)"
    run = engine.execute(engine.single(source, timeout=0.3))
    assert "timed out" in run["status_reason"]
