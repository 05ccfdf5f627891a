import glob
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest
from hypothesis import settings

from harness import Served

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    """An engine with default settings, shared by the tests of a file."""
    served = Served(tmp_path_factory.mktemp("engine"))
    yield served
    served.stop()


@pytest.fixture
def serve(tmp_path):
    """Starts engines of a test's own, all on one data folder."""
    with ExitStack() as cleanup:

        def start(*flags, **options):
            served = Served(tmp_path, *flags, **options)
            cleanup.callback(served.stop)
            return served

        yield start


@pytest.fixture
def name():
    """A flow name that no other test uses."""
    return f"flow_{os.urandom(4).hex()}"


@pytest.fixture(scope="session")
def postgresql_server():
    """A PostgreSQL server of the tests' own, as a URL that lacks the database's name."""
    found = [*sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb")), shutil.which("initdb")]
    if not any(found):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Install the package `postgresql`.")
    programs = Path(next(filter(None, found))).resolve().parent
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        if user:
            shutil.chown(folder, user)
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()

        def run(program, *words):
            command = [programs / program, "-D", "data", *words]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--username=fluksio", "--auth=trust", "--encoding=UTF8", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -c unix_socket_directories= -c fsync=off"
        run("pg_ctl", "--log=log", "--options", options, "start")
        try:
            yield f"postgresql://fluksio@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "--mode=immediate", "stop")


@pytest.fixture(scope="session")
def new_postgresql(postgresql_server):
    """Creates an empty database, and returns its URL."""

    def create():
        database = f"test_{os.urandom(4).hex()}"
        with psycopg.connect(f"{postgresql_server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {database}")
        return f"{postgresql_server}/{database}"

    return create
