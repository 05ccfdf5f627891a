"""An accepted run is never lost and never runs twice, whatever happens to the engine."""

import socket

import psutil
import pytest

from harness import (
    PATIENCE,
    cli,
    eventually,
    is_alive,
    logs_of,
    nodes_of,
    printed,
    stream,
    values_of,
)

TRAINING = """
    import subprocess, time
    def process(seconds, tally):
        with open(tally, "a") as file:
            file.write(f"{seconds} ")
        subprocess.Popen(["sleep", "600"], start_new_session=True)
        yield {"loss": 0.5}
        print("training")
        time.sleep(seconds)
"""


@pytest.mark.embedded
@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_a_restart_abandons_the_running_run_and_starts_the_queued(serve, tmp_path, ending):
    first, tally = serve("--max-runs", "1"), tmp_path / "tally"
    flow = first.single(TRAINING, [stream("loss")], {"seconds": 0, "tally:str": str(tally)})
    running = first.start(flow, seconds=600)
    printed(running, "training")
    queued = [first.start(flow), first.start(flow)]
    descendants = first.descendants()
    getattr(first.process, ending)()
    assert first.process.wait(PATIENCE) == (0 if ending == "terminate" else -9)
    eventually(lambda: not any(map(is_alive, descendants)), 10)

    second = serve()
    assert second.token == first.token
    running = type(running)(second.client, second.client.run(running.id))
    assert (running.status, nodes_of(running)["work"]["status"]) == ("abandoned", "cancelled")
    assert (logs_of(running), values_of(running)) == ("training\n", [0.5])
    assert [second.client.run(run.id, wait=PATIENCE)["status"] for run in queued] == ["ok", "ok"]
    assert tally.read_text() == "600 0 0 "
    assert len(list((second.home / "processes").iterdir())) == 1


def test_a_stopping_engine_lets_short_runs_finish(serve):
    first = serve("--drain", "30")
    run = first.start(first.single("import time\ndef process(): print('up'); time.sleep(1)"))
    printed(run, "up")
    first.stop()
    assert serve().client.run(run.id)["status"] == "ok"


def test_a_second_serve_is_refused_naming_the_first(engine):
    second = cli("serve", "--port", "0", cwd=engine.folder)
    assert second.returncode == 1
    assert f"process {engine.process.pid} at {engine.url}" in second.stderr
    assert engine.cli("runs").returncode == 0


def test_the_engine_listens_on_loopback_alone(engine):
    connections = psutil.Process(engine.process.pid).net_connections()
    assert [c.laddr.ip for c in connections if c.status == psutil.CONN_LISTEN] == ["127.0.0.1"]


def test_celery_settings_of_another_project_do_not_capture_the_engine(serve):
    with socket.create_server(("127.0.0.1", 0)) as other:
        url = f"redis://127.0.0.1:{other.getsockname()[1]}"
        names = ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND")
        variables = {f"CELERY_{name}": url for name in names}
        modules = ("CELERY_CONFIG_MODULE", "CELERY_LOADER", "DJANGO_SETTINGS_MODULE")
        engine = serve(env=variables | dict.fromkeys(modules, "absent"))
        source = "import os\ndef process(): return os.environ['CELERY_BROKER_URL']"
        assert engine.result(engine.single(source, ["url:str"], bare=True)) == {"url": url}
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()


@pytest.mark.parametrize(
    "url", ["nonsense", "oracle2://here/db", "sqlite:///no/such/folder/db", "sqlite:///notes.txt"]
)
def test_a_database_that_cannot_be_opened_is_one_clear_message(tmp_path, url):
    (tmp_path / "notes.txt").write_text("not a database\n" * 100)
    refused = cli("serve", "--port", "0", "--database", url, cwd=tmp_path)
    assert refused.returncode == 1
    assert refused.stderr.startswith("error: The database")
    assert "Traceback" not in refused.stderr
