import itertools
import os
from contextlib import ExitStack

import pytest
from hypothesis import settings

from agents import Agent, Box
from bench.services import S3, PostgreSQL, Redis
from fluksio_core.engine import Engine
from fluksio_core.settings import Settings
from harness import Served
from services import installed

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


ON_BOTH_SET_UPS = ("engine", "cache", "workers", "live")


def pytest_generate_tests(metafunc):
    """These suites also run on PostgreSQL, Redis and S3."""
    if (
        "set_up" in metafunc.fixturenames
        and metafunc.definition.path.parent.name in ON_BOTH_SET_UPS
    ):
        names = ["embedded"] + ["services"] * (
            not metafunc.definition.get_closest_marker("embedded")
        )
        metafunc.parametrize("set_up", names, indirect=True, scope="module")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Short files go last, so that no worker idles while another ends a long one."""
    items.sort(key=lambda item: item.path.parent.name in ("client", "query", "web"))


@pytest.fixture(scope="module")
def set_up(request):
    """Gives the variables of a new, empty store: none at all for the embedded engine."""
    on_services = getattr(request, "param", "") == "services"
    return request.getfixturevalue("new_services") if on_services else dict


@pytest.fixture(scope="module")
def engine(tmp_path_factory, set_up):
    """An engine with default settings, shared by the tests of a file."""
    served = Served(tmp_path_factory.mktemp("engine"), env=set_up())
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
def serve(tmp_path, set_up):
    """Starts engines of a test's own, all on one data folder and one store."""
    store = set_up()
    with ExitStack() as cleanup:

        def start(*flags, env=None):
            served = Served(tmp_path, *flags, env=store | (env or {}))
            cleanup.callback(served.stop)
            return served

        yield start


@pytest.fixture
def boot(tmp_path):
    """Starts engines inside the test's process, with plugins of the test's own."""
    with ExitStack() as cleanup:
        yield lambda *plugins, **chosen: cleanup.enter_context(
            Engine(Settings(tmp_path, drain=0, **chosen), plugins)
        )


@pytest.fixture
def name():
    """A flow name that no other test uses."""
    return f"flow_{os.urandom(4).hex()}"


@pytest.fixture(scope="session")
def postgresql():
    with installed(), PostgreSQL("fsync=off", "max_connections=300") as server:
        yield server


@pytest.fixture(scope="session")
def new_postgresql(postgresql):
    """Creates an empty database, and returns its URL."""
    return postgresql.new_database


@pytest.fixture(scope="session")
def new_services(new_postgresql):
    """Gives the variables of an empty database, broker and bucket."""
    numbers = itertools.count()
    with installed(), Redis() as redis, S3() as s3:

        def create():
            urls = {
                "FLUKSIO_DATABASE": new_postgresql(),
                "FLUKSIO_BROKER": redis.url(next(numbers)),
            }
            return urls | s3.variables()

        yield create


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
