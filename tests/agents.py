"""A worker's machine: the agent's two files, and two bare interpreters."""

import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import websockets

from harness import PATIENCE, eventually

SOURCES = Path(__file__).parents[1] / "worker" / "fluksio_worker"


class Box:
    """The agent's interpreter has only `websockets`, and the nodes' has nothing at all."""

    def __init__(self, folder):
        self.folder = folder
        for name in ("agent", "nodes"):
            venv.create(folder / name, symlinks=True)
        version = "python{}.{}".format(*sys.version_info)
        self.site = folder / "nodes" / "lib" / version / "site-packages"
        target = folder / "agent" / "lib" / version / "site-packages" / "websockets"
        shutil.copytree(Path(websockets.__file__).parent, target)
        for name in ("agent.py", "runner.py"):
            shutil.copy(SOURCES / name, folder)


class Agent:
    def __init__(self, box, engine, folder, *flags, name="box", token=None, url=None, env=None):
        folder.mkdir(exist_ok=True)
        self.engine, self.name, self.folder, self.log = engine, name, folder, folder / "log"
        self.token = token or engine.http("POST", "/workers/tokens", {"name": name}).json["token"]
        command = [box.folder / "agent/bin/python", box.folder / "agent.py", *flags]
        command += ["--url", url or f"ws{engine.url[4:]}/api/v1/workers/attach"]
        command += ["--cache-dir", folder / "cache"]
        command += [] if "--python" in flags else ["--python", box.folder / "nodes/bin/python"]
        variables = {"PATH": os.environ["PATH"], "FLUKSIO_WORKER_TOKEN": self.token} | (env or {})
        with self.log.open("a") as log:
            self.process = subprocess.Popen(command, cwd=folder, env=variables, stderr=log)

    def listed(self):
        workers = json.loads(self.engine.http("GET", "/workers").body)
        return next((worker for worker in workers if worker["name"] == self.name), None)

    def attached(self):
        def ready():
            assert self.process.poll() is None, self.log.read_text()
            return self.listed()

        eventually(ready)
        return self

    def exit(self):
        """Its exit code and what it printed."""
        return self.process.wait(PATIENCE), self.log.read_text()

    def stop(self):
        self.process.kill()
        assert "Traceback" not in self.exit()[1], self.log.read_text()
        if self.engine.process.poll() is None:
            eventually(lambda: not self.listed())
