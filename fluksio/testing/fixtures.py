"""A pytest plugin, which an entry point loads wherever Fluksio is installed."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from fluksio.sdk.client import Client

pytest.register_assert_rewrite(
    "fluksio.testing.kinds", "fluksio.testing.stores", "fluksio.testing.transports"
)


@pytest.fixture(scope="module")
def fluksio_serve(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[..., Client]]:
    """Starts `fluksio serve`, with any flags, in an empty folder, and gives a Client for it."""
    from fluksio.sdk.address import FOLDER, read_client_file
    from fluksio.sdk.client import Client

    def start(*flags: str) -> Client:
        folder = tmp_path_factory.mktemp("fluksio")
        command = [sys.executable, "-m", "fluksio", "serve", "--port", "0", "--drain", "0", *flags]
        # The variables of whoever runs the tests may name a real database.
        variables = {k: v for k, v in os.environ.items() if not k.startswith("FLUKSIO_")}
        engine = subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.PIPE)
        cleanup.enter_context(engine)
        cleanup.callback(engine.terminate)
        if not (engine.stdout and engine.stdout.readline()):
            pytest.fail("The engine did not start. The captured stderr says why.")
        address = read_client_file(str(folder / FOLDER))
        return Client(address["url"], address["token"])

    with ExitStack() as cleanup:
        yield start


@pytest.fixture(scope="module")
def fluksio_client(fluksio_serve: Callable[..., Client]) -> Client:
    """A Client for an engine with every installed plugin, which the tests of a file share."""
    return fluksio_serve()
