"""Servers that tests start for themselves. A missing one skips a test, except in CI."""

import os
from contextlib import contextmanager

import pytest

from bench import services
from bench.services import free_port

__all__ = ["Mosquitto", "free_port", "installed", "program"]


@contextmanager
def installed():
    try:
        yield
    except services.MissingProgram as missing:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(missing))


def program(name):
    with installed():
        return services.program(name)


class Mosquitto(services.Service):
    def command(self):
        config = self.folder / "mosquitto.conf"
        config.write_text(f"listener {self.port} 127.0.0.1\nallow_anonymous true\n")
        return [program("mosquitto"), "-c", str(config)]
