"""Waiting for runs: time limits, Ctrl-C, and progress in a pipe and on a terminal."""

import os
import pty
import re
import signal
import subprocess
from contextlib import ExitStack, suppress

import pytest

from harness import FLUKSIO, PATIENCE, cli, eventually, heed_interrupts, node, stream

TRAIN = """
    import os, time

    def process(lr, gate):
        print("[bold]warming up")
        for loss in (8.0, 4.0, 1.0):
            yield {"loss": loss}
        while not os.path.exists(gate):
            time.sleep(0.01)
        return {"score": 1 / lr}
"""


@pytest.fixture
def gate(tmp_path):
    """Runs wait until this file exists."""
    yield tmp_path / "gate"
    (tmp_path / "gate").touch()


@pytest.fixture
def train(engine, name, gate):
    nodes = [node("fit", TRAIN, ["lr", "gate:str"], [stream("loss"), "score"], cache=False)]
    return engine.publish(name, nodes, {"lr": 0.5, "gate:str": str(gate)}, outputs=["score"])


@pytest.fixture
def start(engine):
    with ExitStack() as cleanup:

        def start(*words, stdout=subprocess.PIPE):
            process = subprocess.Popen(
                [FLUKSIO, *words],
                cwd=engine.folder,
                env=engine.env | {"TERM": "xterm", "COLUMNS": "100", "LINES": "30"},
                stdout=stdout,
                stderr=subprocess.PIPE,
                text=True,
                preexec_fn=heed_interrupts,
            )
            cleanup.enter_context(process)
            cleanup.callback(process.kill)
            return process

        yield start


class Terminal:
    def __init__(self, start, *words):
        self._ours, theirs = pty.openpty()
        self.process, self._seen = start(*words, stdout=theirs), b""
        os.close(theirs)

    @property
    def text(self):
        return re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", self._seen.decode(errors="replace"))

    def expect(self, pattern):
        while not re.search(pattern, self.text):
            block = b""
            with suppress(OSError):
                block = os.read(self._ours, 1 << 16)
            assert block, f"{pattern} is not in:\n{self.text}"
            self._seen += block

    def close(self):
        with suppress(OSError):
            while os.read(self._ours, 1 << 16):
                pass
        os.close(self._ours)
        return self.process.wait(PATIENCE)


def statuses(engine, flow):
    return [engine.client.run(run["id"], PATIENCE)["status"] for run in engine.client.runs(flow)]


def test_a_wait_that_times_out_exits_1_and_the_run_goes_on(engine, train, gate):
    done = engine.cli("run", train, "--timeout", "0.2")

    (run,) = engine.client.runs(train)
    assert done.returncode == 1
    assert "Timed out after waiting 0.2 s" in done.stderr
    assert f"fluksio cancel {run['id']}" in done.stderr
    gate.touch()
    assert statuses(engine, train) == ["ok"]


@pytest.mark.parametrize(
    ("verb", "flags", "runs"),
    [
        ("run", ["--wait"], 1),
        ("run", ["--follow"], 1),
        ("sweep", ["--wait", "--seed", "1,2,3,4,5,6"], 6),
    ],
)
def test_ctrl_c_cancels_and_exits_130(engine, train, start, verb, flags, runs):
    waiting = start(verb, train, *flags)
    eventually(lambda: engine.client.runs(train, status="running"))

    waiting.send_signal(signal.SIGINT)

    assert waiting.wait(PATIENCE) == 130
    assert "Traceback" not in waiting.stderr.read()
    assert statuses(engine, train) == ["cancelled"] * runs


def test_follow_prints_plain_lines_in_a_pipe_while_the_run_goes(train, start, gate):
    following = start("run", train, "--follow")

    _, started, *during = (following.stdout.readline().rstrip("\n") for _ in range(6))
    gate.touch()
    finished, result = following.stdout.read().splitlines()

    assert started == f"{train}.fit  started"
    assert sorted(during) == [
        f"{train}.fit | [bold]warming up",
        *(f"{train}.loss  step {step}  {loss}" for step, loss in enumerate((8, 4, 1))),
    ]
    assert finished.startswith(f"{train}.fit  ok  ")
    assert result.endswith('  ok  {"score": 2.0}')
    assert following.wait(PATIENCE) == 0


def test_follow_with_json_keeps_progress_off_standard_output(engine, train, gate):
    gate.touch()

    done = engine.cli("run", train, "--follow", "--json")

    assert done.stdout.startswith("{")
    assert f"{train}.loss  step 2  1\n" in done.stderr


def test_sweep_wait_prints_a_line_per_run_in_a_pipe(engine, train, gate):
    gate.touch()

    done = engine.cli("sweep", train, "--param", "lr=0,2", "--wait")

    lines = [line.split() for line in done.stdout.splitlines()[1:3]]
    assert [line[0] for line in lines] == ["[1/2]", "[2/2]"]
    assert sorted(line[2:] for line in lines) == [["error", "lr=0.0"], ["ok", "lr=2.0"]]
    assert (done.returncode, "\x1b" in done.stdout) == (1, False)
    assert "ZeroDivisionError" in done.stderr


def test_a_closed_pipe_does_not_hide_that_the_run_failed(train, start, gate):
    waiting = start("run", train, "--lr", "0", "--wait")
    waiting.stdout.readline()
    waiting.stdout.close()

    gate.touch()

    assert waiting.wait(PATIENCE) == 1
    assert "BrokenPipe" not in waiting.stderr.read()


def test_follow_piped_to_head_says_that_the_run_goes_on(train, start):
    following = start("run", train, "--follow")
    following.stdout.close()

    assert following.wait(PATIENCE) == 1
    (message,) = following.stderr.read().splitlines()
    assert message.startswith("error: The output was closed. The work goes on")


def test_run_wait_loads_no_heavy_library(engine, train, gate):
    gate.touch()
    env = engine.env | {"PYTHONPROFILEIMPORTTIME": "1"}

    done = cli("run", train, "--wait", cwd=engine.folder, env=env)

    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "http.client" in loaded) == (0, True)
    assert not loaded & {"rich", "cloudpickle", "sqlalchemy", "fluksio_core"}


def test_follow_draws_the_curve_on_a_terminal(train, start, gate):
    terminal = Terminal(start, "run", train, "--follow")

    terminal.expect(r"fit .* loss 1 +step 2 +█▄▁")
    terminal.expect(r"fit \| \[bold\]warming up")
    gate.touch()

    terminal.expect(r"(?s)✓ +fit.* ok .*score = 2.0")
    assert terminal.close() == 0


def test_sweep_wait_draws_a_row_per_run_on_a_terminal(train, start, gate):
    terminal = Terminal(start, "sweep", train, "--param", "lr=1,4", "--wait")

    terminal.expect(r"0/2 .* 2 running")
    terminal.expect(r"lr=1.0 .* loss 1 ")
    terminal.expect(r"lr=4.0 .* loss 1 ")
    gate.touch()

    terminal.expect(r"ok .* 4.0 +0.25")
    assert terminal.close() == 0


def test_losing_the_engine_ends_a_wait_with_a_message(serve, name):
    engine = serve()
    engine.publish(name, [node("nap", "import time\ndef process(): time.sleep(600)")])
    command = [FLUKSIO, "run", name, "--follow"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}

    with subprocess.Popen(command, cwd=engine.folder, env=engine.env, **pipes) as following:
        eventually(lambda: engine.client.runs(name, status="running"))
        engine.process.kill()
        _, errors = following.communicate(timeout=PATIENCE)

    assert following.returncode == 1
    assert errors.startswith(f"error: The engine at {engine.url} cannot be reached")


def test_a_command_that_is_kept_waiting_shows_that_on_a_terminal(engine):
    ours, theirs = pty.openpty()
    engine.process.send_signal(signal.SIGSTOP)
    try:
        options = {"stdout": theirs, "stderr": theirs, "env": engine.env | {"TERM": "xterm"}}
        command = subprocess.Popen([FLUKSIO, "plugins"], **options)
        shown = os.read(ours, 100)
    finally:
        engine.process.send_signal(signal.SIGCONT)
    assert b"fluksio plugins: " in shown
    while b"node_python" not in shown:
        shown += os.read(ours, 10_000)

    assert command.wait(PATIENCE) == 0
    assert shown.rpartition(b"\r\x1b[K")[2].startswith(b"plugin ")
    os.close(ours)
    os.close(theirs)
