import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest
from hypothesis import settings

from agents import Agent, Box
from harness import Served
from services import free_port, program

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    """An engine with default settings, shared by the tests of a file."""
    served = Served(tmp_path_factory.mktemp("engine"))
    yield served
    served.stop()


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def either(request, tmp_path_factory):
    """The same, once on each database."""
    url = request.getfixturevalue("new_postgresql")() if request.param == "postgresql" else ""
    served = Served(tmp_path_factory.mktemp("engine"), "--database", url)
    served.database = url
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
    programs = Path(program("initdb")).resolve().parent
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        port = free_port()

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


@pytest.fixture(scope="session")
def box(tmp_path_factory):
    return Box(tmp_path_factory.mktemp("box"))


@pytest.fixture
def agent(box, engine, tmp_path):
    """Starts workers that carry the label `gpu`, unless their flags give others."""
    with ExitStack() as cleanup:

        def start(*flags, name="box", engine=engine, **options):
            flags = ("--labels", "gpu", *flags)
            started = Agent(box, engine, tmp_path / name, *flags, name=name, **options)
            cleanup.callback(started.stop)
            return started

        yield start
