"""Servers that tests start for themselves. A missing one skips a test, except in CI."""

import os
from contextlib import contextmanager

import pytest

from bench import services
from bench.services import free_port

__all__ = ["free_port", "installed", "program"]


@contextmanager
def installed():
    try:
        yield
    except services.MissingProgram as missing:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(missing))


def program(name):
    with installed():
        return services.program(name)
