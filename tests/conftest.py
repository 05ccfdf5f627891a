import os
from contextlib import ExitStack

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
