"""Programs that tests start for themselves, on loopback."""

import glob
import os
import shutil
import socket

import pytest

PACKAGES = {"initdb": "postgresql"}


def program(name):
    """Its path. Without it the test is skipped, except in CI, which installs them all."""
    folders = [os.environ["PATH"], "/usr/sbin", *glob.glob("/usr/lib/postgresql/*/bin")]
    found = shutil.which(name, path=os.pathsep.join(folders))
    if found is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"Install the package `{PACKAGES.get(name, name)}`.")
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
