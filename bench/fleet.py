"""Our engine as several processes on PostgreSQL, Redis and S3."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.api import Api, is_healthy
from bench.commands import environment_for
from bench.engine import read_token, stop
from bench.measuring import BenchError, poll
from bench.services import S3, PostgreSQL, Redis, free_port


class Member:
    """A `fluksio` process that can be started again. One that serves keeps its port."""

    def __init__(
        self, executable: Path, folder: Path, variables: dict[str, str], *words: str
    ) -> None:
        self.folder, self.port = folder, free_port()
        self._command = [str(executable), *words]
        self._variables = environment_for(executable) | variables | {"FLUKSIO_PORT": str(self.port)}
        folder.mkdir()
        self.start()

    def start(self) -> None:
        self.folder.joinpath("started").unlink(missing_ok=True)
        with (self.folder / "log").open("ab") as log, (self.folder / "started").open("wb") as out:
            self.process = subprocess.Popen(
                self._command, cwd=self.folder, env=self._variables, stdout=out, stderr=log
            )

    def await_start(self) -> None:
        def started() -> bool:
            if self.process.poll() is not None:
                raise BenchError(f"A process did not start:\n{(self.folder / 'log').read_text()}")
            return bool((self.folder / "started").stat().st_size)

        poll(started, pause=0.02, waiting_for="a process to start")

    def api(self) -> Api:
        poll(lambda: is_healthy(self.port), pause=0.02, waiting_for="the health check")
        return Api(self.port, read_token(self.folder) or "")


@dataclass
class Fleet:
    folder: Path
    webs: list[Member]
    executors: list[Member]
    postgresql: PostgreSQL | None = None
    redis: Redis | None = None


@contextmanager
def fleet(executable: Path, webs: int, executors: int, **variables: str) -> Iterator[Fleet]:
    """With no executors, one embedded engine. Otherwise every process has a folder of its own."""
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="fluksio-bench-")))
        started = Fleet(folder, [], [])
        if executors:
            started.postgresql = postgresql = cleanup.enter_context(PostgreSQL())
            started.redis = redis = cleanup.enter_context(Redis())
            variables |= cleanup.enter_context(S3()).variables()
            variables |= {"FLUKSIO_DATABASE": postgresql.url(), "FLUKSIO_BROKER": redis.url()}

        def add(members: list[Member], name: str, *words: str) -> None:
            members.append(member := Member(executable, folder / name, variables, *words))
            cleanup.callback(lambda: stop(member.process))

        for number in range(webs):
            add(started.webs, f"web{number}", "serve", *["--no-executor"] * bool(executors))
        for number in range(executors):
            add(started.executors, f"executor{number}", "executor")
        for member in started.webs + started.executors:
            member.await_start()
        yield started
