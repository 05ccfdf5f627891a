"""It does not matter on which process a client, a run or a worker lands."""

import json
import signal
import subprocess
import sys
from pathlib import Path

from harness import (
    GATED,
    Process,
    cli,
    environment,
    events_until,
    eventually,
    is_alive,
    printed,
    stream,
    write_files,
)

CELERY = str(Path(sys.executable).with_name("celery"))
ECHO = "def process(x):\n    return {'y': x}"
WHERE = "import os, psutil\ndef process(x):\n    return {'y': psutil.Process(os.getppid()).ppid()}"


def gated(web, gate):
    return web.single(GATED, inputs={"gate:str": str(gate)})


def test_one_web_process_sees_and_steers_what_another_accepted(site, tmp_path):
    one, other = site.web(), site.web()
    site.executor()
    one.client.put_secret("key", "shared-secret")
    source = """
        import time, fluksio
        def process(key):
            yield {"n": len(key), "file": fluksio.save_artifact(b"kept")}
            time.sleep(600)
    """
    flow = one.single(
        source, [stream("n"), stream("file:artifact")], params={"key": {"$secret": "key"}}
    )
    with other.socket() as socket:
        run = one.start(flow)
        values = events_until(socket, lambda event: event.get("name") == f"{flow}.n")

        assert other.client.cancel(run.id)["status"] == "cancelled"

        assert (values[-1]["value"], values[-1]["run"]) == (13, run.id)
        assert events_until(socket, "run_finished")[-1]["status"] == "cancelled"
    assert other.client.download(run.refresh().artifacts[0]["digest"]) == b"kept"


def test_no_run_waits_behind_a_busy_executor_while_another_is_idle(site, tmp_path):
    web = site.web()
    executors = [site.executor("--max-runs", "1") for _ in range(2)]
    printed(web.start(gated(web, tmp_path / "gate")), "waiting")

    runs = web.client.sweep(
        web.single(WHERE, ["y:int"], {"x": 0}), [{"params": {"x": x}} for x in range(20)]
    )

    (idle,) = {run.wait(30).result["y"] for run in runs}
    assert idle in [executor.process.pid for executor in executors]


def test_executors_share_the_cache_and_work_in_flight(site, name):
    web = site.web()
    for _ in range(3):
        site.executor("--max-runs", "1")
    source = f"""
        import os, time
        from fluksio import Flow, Port, node

        @node(provides=Port("draw", "str"))
        def slow():
            time.sleep(1.5)
            return os.urandom(8).hex()

        Flow({name!r}, nodes=[slow])
    """
    write_files(project := site.folder / "project", {"flows.py": source})
    web.sync(project)

    runs = [run.wait() for run in web.client.sweep(name, [{}] * 6)]

    assert sorted(run["nodes"][0]["status"] for run in runs) == ["cached"] * 5 + ["ok"]
    assert len({run.result["draw"] for run in runs}) == 1


def test_executors_share_a_worker_and_never_double_up_on_its_card(site, agent, tmp_path):
    web, other = site.web(), site.web()
    for _ in range(2):
        site.executor()
    agent("--gpus", "1", "--parallel", "4", engine=other).attached()
    source = f"""
        import fcntl, time
        def process(x):
            card = open({str(tmp_path / "card")!r}, "w")
            fcntl.flock(card, fcntl.LOCK_EX | fcntl.LOCK_NB)
            time.sleep(0.05)
    """
    flow = web.single(source, inputs={"x": 0}, device="gpu")

    runs = web.client.sweep(flow, [{"params": {"x": x}} for x in range(20)], no_cache=True)

    assert {(run.wait().status, run["nodes"][0]["worker"]) for run in runs} == {("ok", "box")}
    assert [worker["name"] for worker in web.http("GET", "/workers").json] == ["box"]


def test_a_frozen_executor_loses_its_run_and_its_late_result_changes_nothing(site, tmp_path):
    web, executor = site.web(), site.executor("--grace", "0")
    source = GATED.replace('print("waiting")', 'print(os.getpid(), "waiting")')
    run = web.start(web.single(source, inputs={"gate:str": str(tmp_path / "gate")}))
    pid = int(printed(run, "waiting").split()[0])

    executor.process.send_signal(signal.SIGSTOP)
    try:
        ended = run.wait(30).row
        eventually(lambda: not is_alive(pid), 10)
    finally:
        executor.process.send_signal(signal.SIGCONT)

    assert ended["status"] == "abandoned"
    assert web.result(web.single(ECHO, ["y"], {"x": 2})) == {"y": 2}
    assert run.refresh().row == ended


def test_an_executor_drains_for_a_bounded_time(site, tmp_path):
    web, executor = site.web(), site.executor("--drain", "2")
    quick, stuck = (web.start(gated(web, tmp_path / gate)) for gate in ("quick", "stuck"))
    for run in (quick, stuck):
        printed(run, "waiting")

    executor.process.terminate()
    (tmp_path / "quick").touch()

    assert executor.process.wait(30) == 0
    assert (quick.refresh().status, stuck.refresh().status) == ("ok", "abandoned")
    later = web.start(web.single(ECHO, ["y"], {"x": 2}))
    site.executor()
    assert later.wait(30).result == {"y": 2}


def test_a_plain_celery_worker_executes_and_can_be_inspected(site, tmp_path):
    web = site.web()
    words = ["-A", "fluksio_core", "worker", "-Q", "fluksio.runs", "-c", "1", "--without-mingle"]
    site.keep(Process(tmp_path / "celery", *words, env=site.store, program=CELERY))
    site.executor("--max-runs", "1")
    runs = [web.start(gated(web, tmp_path / "gate")) for _ in range(2)]
    for run in runs:
        printed(run, "waiting")

    command = [CELERY, "-A", "fluksio_core", "inspect", "active", "--json", "--timeout", "3"]
    active = json.loads(
        subprocess.check_output(command, env=environment(**site.store), cwd=tmp_path)
    )

    assert sorted(task["id"] for tasks in active.values() for task in tasks) == sorted(
        r.id for r in runs
    )
    assert [e["max_runs"] for e in web.http("GET", "/health").json["executors"]] == [1, 1]
    (tmp_path / "gate").touch()
    assert [run.wait().status for run in runs] == ["ok", "ok"]


def test_processes_that_could_not_work_together_are_refused(site, tmp_path):
    site.web()
    apart = environment(**site.store) | {"FLUKSIO_ARTIFACTS": str(tmp_path / "elsewhere")}

    outcomes = {
        "the same --artifacts": cli("executor", cwd=tmp_path, env=apart),
        "Give --broker": cli("serve", "--no-executor", cwd=tmp_path),
        "Give redis://": cli("executor", "--broker", "amqp://user:secret@host", cwd=tmp_path),
        "FLUKSIO_LEASE": cli("serve", cwd=tmp_path, env=environment(FLUKSIO_LEASE="soon")),
    }

    for message, done in outcomes.items():
        assert done.returncode == 1 and message in done.stderr and "secret" not in done.stderr
