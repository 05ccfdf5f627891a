"""PostgreSQL, Redis and an S3 server on loopback, for the benchmarks and the tests."""

import glob
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import psutil

PACKAGES = {"initdb": "postgresql", "postgres": "postgresql"}
PATIENCE_SECONDS = 60


class MissingProgram(Exception):
    pass


def program(name: str) -> str:
    folders = [os.environ["PATH"], "/usr/sbin", *glob.glob("/usr/lib/postgresql/*/bin")]
    found = shutil.which(name, path=os.pathsep.join(folders))
    if found is None:
        raise MissingProgram(f"Install the package `{PACKAGES.get(name, name)}`.")
    return found


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Service:
    """A server on a port that it keeps across restarts."""

    user: str | None = None

    def __init__(self) -> None:
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="fluksio-service-"))

    def command(self) -> list[str]:
        raise NotImplementedError

    def answers(self) -> bool:
        return is_listening(self.port)

    def start(self) -> None:
        with (self.folder / "log").open("a") as log:
            options: dict[str, Any] = {"cwd": self.folder, "stdout": log, "stderr": log}
            self.process = subprocess.Popen(self.command(), user=self.user, **options)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self.answers():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"It did not start:\n{(self.folder / 'log').read_text()}")
            time.sleep(0.05)

    def signal(self, number: int) -> list[psutil.Process]:
        """Send a signal to the server and each of its processes."""
        if self.process.poll() is not None:
            return []
        server = psutil.Process(self.process.pid)
        server.send_signal(signal.SIGSTOP)  # so that it starts no more
        processes = [*server.children(recursive=True), server]
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        return processes

    def kill(self) -> None:
        processes = self.signal(signal.SIGKILL)
        self.process.wait()
        psutil.wait_procs(processes[:-1], timeout=5)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()
        shutil.rmtree(self.folder)


class Redis(Service):
    """It keeps nothing on disk, so it comes back empty."""

    def command(self) -> list[str]:
        address = ["--bind", "127.0.0.1", "--port", str(self.port)]
        return [program("redis-server"), *address, "--save", "", "--databases", "4096"]

    def url(self, database: int = 0) -> str:
        return f"redis://127.0.0.1:{self.port}/{database}"


class PostgreSQL(Service):
    def __init__(self, *settings: str) -> None:
        initdb = program("initdb")
        super().__init__()
        self._settings = [
            word for s in ("unix_socket_directories=", *settings) for word in ("-c", s)
        ]
        if os.geteuid() == 0:  # it refuses to run as root
            self.user = "postgres"
            shutil.chown(self.folder, self.user)
        command = [initdb, "-D", "data", "-U", "fluksio", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, capture_output=True)

    def command(self) -> list[str]:
        return [
            program("postgres"),
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            str(self.port),
            *self._settings,
        ]

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://fluksio@127.0.0.1:{self.port}/{database}"

    def execute(self, statement: str) -> None:
        import psycopg

        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(statement.encode())

    def answers(self) -> bool:
        import psycopg

        with suppress(psycopg.OperationalError):
            self.execute("SELECT 1")
            return True
        return False

    def new_database(self) -> str:
        name = f"fluksio_{os.urandom(4).hex()}"
        self.execute(f"CREATE DATABASE {name}")
        return self.url(name)


class S3(Service):
    """moto's server."""

    def command(self) -> list[str]:
        # It copies a whole object for each range that is read, so glibc must reuse that memory.
        reusing = ["MALLOC_ARENA_MAX=1", "MALLOC_MMAP_MAX_=0", f"MALLOC_TRIM_THRESHOLD_={4 << 30}"]
        address = ["-H", "127.0.0.1", "-p", str(self.port)]
        return ["env", *reusing, sys.executable, "-m", "moto.server", *address]

    def variables(self) -> dict[str, str]:
        """For a new, empty bucket."""
        endpoint, bucket = f"http://127.0.0.1:{self.port}", f"fluksio-{os.urandom(4).hex()}"
        urllib.request.urlopen(urllib.request.Request(f"{endpoint}/{bucket}", method="PUT")).close()
        keys = {"AWS_ACCESS_KEY_ID": "local", "AWS_SECRET_ACCESS_KEY": "local"}
        return keys | {
            "AWS_ENDPOINT_URL": endpoint,
            "FLUKSIO_ARTIFACTS": f"s3://{bucket}/artifacts",
        }
