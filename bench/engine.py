"""One `fluksio serve` process, with default settings, in a folder that is thrown away."""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from bench.api import Api, is_healthy
from bench.commands import environment_for
from bench.measuring import BenchError, Side, poll
from bench.services import free_port

STARTUP_PAUSE = 0.002
SHUTDOWN_SECONDS = 15
LOG_TAIL_CHARACTERS = 3000


@dataclass(frozen=True)
class Engine:
    api: Api
    folder: Path
    pid: int
    startup_seconds: float


@contextmanager
def serving(side: Side, *flags: str) -> Iterator[Engine]:
    with tempfile.TemporaryDirectory(prefix="fluksio-bench-") as scratch:
        folder, log = Path(scratch, "project"), Path(scratch, "serve.log")
        folder.mkdir()
        port = free_port()
        started = time.perf_counter()
        process = start(side.executable, folder, port, log, flags)
        try:
            poll(lambda: is_up(process, port), pause=STARTUP_PAUSE, waiting_for="the health check")
            startup_seconds = time.perf_counter() - started
            token = poll(lambda: read_token(folder), pause=STARTUP_PAUSE, waiting_for="client.json")
            with closing(Api(port, token)) as api:
                yield Engine(api, folder, process.pid, startup_seconds)
        except BenchError as error:
            tail = log.read_text(errors="replace")[-LOG_TAIL_CHARACTERS:]
            raise BenchError(f"{side.name}: {error}\nThe engine's log ends:\n{tail}") from error
        finally:
            stop(process)


def start(
    executable: Path, folder: Path, port: int, log: Path, flags: tuple[str, ...]
) -> subprocess.Popen[bytes]:
    with log.open("wb") as output:
        return subprocess.Popen(
            [executable, "serve", "--data-dir", folder / ".fluksio", "--port", str(port), *flags],
            cwd=folder,
            env=environment_for(executable),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            # Ctrl-C then reaches the benchmark alone, which stops the engine in good order.
            start_new_session=True,
        )


def is_up(process: subprocess.Popen[bytes], port: int) -> bool:
    if process.poll() is not None:
        raise BenchError(f"`fluksio serve` exited with {process.returncode}.")
    return is_healthy(port)


def read_token(folder: Path) -> str | None:
    try:
        return str(json.loads((folder / ".fluksio" / "client.json").read_text())["token"])
    except (FileNotFoundError, json.JSONDecodeError):  # Not yet written, or only in part.
        return None


def process_tree(pid: int) -> list[psutil.Process]:
    root = psutil.Process(pid)
    return [root, *root.children(recursive=True)]


def stop(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is not None:
        return
    # Listed first: once the engine is gone, its children can no longer be traced to it.
    tree = process_tree(process.pid)
    process.terminate()
    try:
        with suppress(subprocess.TimeoutExpired):
            process.wait(SHUTDOWN_SECONDS)
    finally:
        for member in tree:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait(SHUTDOWN_SECONDS)
