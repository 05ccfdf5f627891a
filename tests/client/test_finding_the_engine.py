"""Where `serve` listens, how clients find it, and what verbs do when there is none."""

import json
import os
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from fluksio.sdk.client import ApiError, Client
from harness import (
    FLUKSIO,
    PATIENCE,
    cli,
    environment,
    eventually,
    heed_interrupts,
    is_alive,
    write_files,
)

PROJECT = {
    "pipeline.py": """
        import os, pathlib, time
        from fluksio import Flow, Port, node

        @node(requires=["x", "gate"], provides="y", cache=False)
        def double(x, gate):
            pathlib.Path(f"ran_{x:g}").write_text(str(os.getpid()))
            while gate and not os.path.exists(gate):
                time.sleep(0.01)
            return 2 * x

        Flow("double", nodes=[double], inputs=[Port("x", initial=1), Port("gate", str, initial="")])
    """
}


@pytest.fixture
def env(tmp_path):
    """No address, and a home of its own, so that no engine of whoever runs the tests is found."""
    return environment(HOME=str(tmp_path / "home"))


@pytest.fixture
def here(tmp_path, env):
    """Runs a verb in a project."""
    write_files(tmp_path, PROJECT)
    return lambda *words, cwd=tmp_path, **extra: cli(*words, cwd=cwd, env=env | extra)


@pytest.fixture
def unanswered_url():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"


@pytest.fixture
def start(tmp_path, env):
    with ExitStack() as cleanup:

        def start(*words):
            process = subprocess.Popen(
                [FLUKSIO, *words],
                cwd=tmp_path,
                env=env,
                stdout=subprocess.PIPE,
                start_new_session=True,
                preexec_fn=heed_interrupts,
            )
            cleanup.enter_context(process)
            cleanup.callback(process.terminate)
            return process

        yield start


def point_at(folder, url, token):
    write_files(folder, {".fluksio/client.json": json.dumps({"url": url, "token": token})})


def url_of(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["url"]


def test_serve_leaves_a_private_address_in_an_ignored_folder(engine):
    address = engine.home / "client.json"

    assert json.loads(address.read_text()) == {"url": engine.url, "token": engine.token}
    assert engine.url.startswith("http://127.0.0.1:")
    assert address.stat().st_mode & 0o777 == 0o600
    assert (engine.home / ".gitignore").read_text() == "*\n"


def test_a_busy_default_port_gives_way_and_a_global_engine_is_found(start, here, tmp_path):
    with ExitStack() as cleanup:
        with suppress(OSError):  # then it is busy already
            cleanup.enter_context(socket.create_server(("127.0.0.1", 8000)))
        announced = json.loads(start("serve", "--global", "--json").stdout.readline())

    assert 8000 < int(announced["url"].rpartition(":")[2]) < 9000
    assert announced["data_dir"] == str(tmp_path / "home/.fluksio")
    assert url_of(here("status", "--json")) == announced["url"]


def test_a_busy_port_that_was_asked_for_is_refused(engine, here):
    port = engine.url.rpartition(":")[2]

    done = here("serve", "--port", port)

    assert (done.returncode, f"Cannot listen on 127.0.0.1:{port}" in done.stderr) == (1, True)


def test_a_second_serve_on_a_data_folder_names_the_first(engine, here):
    done = here("serve", "--data-dir", engine.home, "--port", "0")

    assert done.returncode == 1
    assert f"served by process {engine.process.pid} at {engine.url}" in done.stderr


def test_arguments_beat_the_environment_which_beats_the_file(
    engine, here, tmp_path, unanswered_url
):
    point_at(tmp_path, unanswered_url, "wrong")
    wrong = {"FLUKSIO_URL": unanswered_url, "FLUKSIO_TOKEN": "wrong"}

    by_flags = here("status", "--json", "--url", engine.url, "--token", engine.token, **wrong)
    by_env = here("status", "--json", FLUKSIO_URL=f"{engine.url}/", FLUKSIO_TOKEN=engine.token)
    by_file = here("status")

    assert url_of(by_flags) == url_of(by_env) == engine.url
    assert by_file.returncode == 1
    assert f"The engine at {unanswered_url} cannot be reached" in by_file.stderr


def test_the_nearest_client_file_upwards_is_used(engine, here, tmp_path):
    point_at(tmp_path, engine.url, engine.token)
    (tmp_path / "a/.fluksio").mkdir(parents=True)
    (tmp_path / "a/b").mkdir()

    assert url_of(here("status", "--json", cwd=tmp_path / "a/b")) == engine.url


def test_a_stored_token_goes_to_no_other_engine(engine, here, tmp_path, unanswered_url):
    point_at(tmp_path, unanswered_url, engine.token)

    done = here("runs", "--url", engine.url)

    assert (done.returncode, "token" in done.stderr) == (1, True)


def test_login_remembers_an_engine(engine, here):
    assert here("login", "--url", engine.url, "--token", "wrong").returncode == 1
    assert here("login", "--url", engine.url, "--token", engine.token).returncode == 0
    assert url_of(here("status", "--json")) == engine.url


def test_a_client_file_may_be_saved_by_any_editor_but_must_be_json(engine, here, tmp_path):
    point_at(tmp_path, engine.url, engine.token)
    address = tmp_path / ".fluksio/client.json"

    address.write_text(address.read_text(), encoding="utf-8-sig")
    assert url_of(here("status", "--json")) == engine.url
    address.write_text("{")
    assert f"{address} cannot be read" in here("status").stderr


def test_a_python_client_with_no_engine_says_how_to_start_one(tmp_path, monkeypatch):
    for variable in ("FLUKSIO_URL", "FLUKSIO_DATA_DIR"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)

    with pytest.raises(ApiError, match="Start one with `fluksio serve`"):
        Client()


def test_looking_with_no_engine_leaves_no_data_folder(here, tmp_path):
    assert json.loads(here("runs", "--json").stdout) == []
    assert not (tmp_path / ".fluksio").exists()


def test_with_a_stale_client_file_only_own_submissions_execute(serve, here, tmp_path):
    engine = serve("--max-runs", "1")
    assert here("run", "double", "--gate", "never").returncode == 0
    eventually((tmp_path / "ran_1").exists)
    queued = engine.client.submit("double", {"x": 2})
    engine.stop()

    own = json.loads(here("run", "double", "--x", "3", "--json").stdout)
    listed = json.loads(here("runs", "--json").stdout)

    assert own["result"] == {"y": 6}
    assert [run["status"] for run in listed] == ["ok", "queued", "abandoned"]
    assert not (tmp_path / "ran_2").exists()
    assert serve().client.run(queued.id, wait=PATIENCE)["result"] == {"y": 4}


def test_two_local_commands_share_a_new_data_folder(here, tmp_path):
    def run(x, other):
        return here("run", "double", "--local", "--x", x, "--gate", f"ran_{other}", "--json")

    with ThreadPoolExecutor() as threads:
        both = list(threads.map(run, (1, 2), (2, 1)))

    assert [done.stderr for done in both] == ["", ""]
    assert [json.loads(done.stdout)["result"] for done in both] == [{"y": 2}, {"y": 4}]


def test_a_local_sweep_that_times_out_leaves_nothing_queued(here):
    words = ["sweep", "double", "--param", "x=1,2,3,4,5,6", "--gate", "never", "--timeout", "0.5"]

    done = here(*words)

    assert (done.returncode, "Timed out" in done.stderr) == (1, True)
    assert [run["status"] for run in json.loads(here("runs", "--json").stdout)] == ["cancelled"] * 6


def test_ctrl_c_on_a_local_run_cancels_it_and_ends_its_node(start, here, tmp_path):
    waiting, mark = start("run", "double", "--local", "--gate", "never"), tmp_path / "ran_1"
    node_pid = int(eventually(lambda: mark.exists() and mark.read_text()))

    os.killpg(waiting.pid, signal.SIGINT)  # as a terminal does

    assert waiting.wait(PATIENCE) == 130
    assert not is_alive(node_pid)
    assert json.loads(here("runs", "--json").stdout)[0]["status"] == "cancelled"
