"""Keeps a template per flow that imports libraries, and runners forked ahead from each."""

import os
import sys
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

from fluksio_core.encoding import Json
from fluksio_core.errors import NodeFailed
from fluksio_core.runtime import runner

MAX_TEMPLATES = 6
IDLE_SECONDS = 900
WITHHELD = ("FLUKSIO_SECRET_KEY", "FLUKSIO_DATABASE")

Key = tuple[str, str, str]
"""A working directory, a flow, and the signature of how its code sets the environment."""
BARE: Key = ("", "", "")


@dataclass
class Warm:
    template: runner.Template
    spares: deque[runner.Runner] = field(default_factory=deque)
    used_at: float = field(default_factory=time.monotonic)

    def drop_spares(self) -> None:
        while self.spares:
            self.spares.pop().close()


class Pool:
    def __init__(self, extensions: list[Path], spares: int) -> None:
        self._setup = {"extensions": {path.stem: path.read_text("utf-8") for path in extensions}}
        self._spares = spares
        self._environment = {k: v for k, v in os.environ.items() if k not in WITHHELD}
        self._libraries = [path for path in sys.path if path.endswith("-packages")]
        self._installed: list[int] = []
        self._warm: dict[Key, Warm] = {}
        self._recipes: dict[Key, Json] = {}
        self._retired: list[runner.Template] = []
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self.signatures: dict[tuple[str, str], str] = {}
        """What each node's code last gave, by working directory and node name."""

    def start(self) -> None:
        self.notice_installs()
        self.replenish(BARE)
        threading.Thread(target=self._retire_idle, name="templates", daemon=True).start()

    def notice_installs(self) -> None:
        """Templates must not outlast an upgrade. Installing anything touches its folder."""
        installed = [os.stat(path).st_mtime_ns for path in self._libraries if os.path.isdir(path)]
        if installed != self._installed:
            self._installed = installed
            self.refresh()

    def refresh(self) -> None:
        """Start every template anew when it is next needed."""
        with self._lock:
            for key in list(self._warm):
                self._retire(key)

    def take(self, key: Key) -> runner.Runner:
        with self._lock:
            warm = self._warm_for(key)
            while warm.spares:
                if (spare := warm.spares.popleft()).alive():
                    return spare
                spare.close()
            return self._fork(key)

    def replenish(self, key: Key) -> None:
        with self._lock:
            if not self._closed.is_set() and len(self._warm_for(key).spares) < self._spares:
                spare = self._fork(key)
                self._warm_for(key).spares.append(spare)

    def learn(self, key: Key, report: Json) -> None:
        """Preload from now on what a call imported."""
        with self._lock:
            recipe = {"cwd": key[0], "signature": key[2], "writes": report["writes"], "imports": {}}
            recipe = self._recipes.setdefault(key, recipe)
            new = {
                name: at for name, at in report["imports"].items() if name not in recipe["imports"]
            }
            recipe["imports"] |= new
            if new and (warm := self._warm.get(key)):
                warm.drop_spares()
                try:
                    warm.template.prepare(recipe | {"imports": new})
                except OSError:
                    self._retire(key)
        self.replenish(key)

    def _warm_for(self, key: Key) -> Warm:
        key = key if key in self._recipes else BARE
        if key not in self._warm:
            if len(self._warm) >= MAX_TEMPLATES:
                self._retire(min(self._warm.keys() - {BARE}, key=lambda k: self._warm[k].used_at))
            setup = self._setup | self._recipes.get(key, {})
            self._warm[key] = Warm(runner.Template(sys.executable, self._environment, setup))
        self._warm[key].used_at = time.monotonic()
        return self._warm[key]

    def _fork(self, key: Key) -> runner.Runner:
        for _ in range(3):  # its own template, the bare one, and a new bare one
            try:
                return self._warm_for(key).template.fork()
            except ConnectionError:  # the template has died, perhaps of what it preloaded
                self._retire(key if key in self._recipes else BARE)
                self._recipes.pop(key, None)
        raise NodeFailed(f"No runner starts on {sys.executable}. Check that interpreter.")

    def _retire(self, key: Key) -> None:
        if warm := self._warm.pop(key, None):
            warm.drop_spares()
            warm.template.retire()
            self._retired.append(warm.template)
        self._retired = [template for template in self._retired if template.process.poll() is None]

    def _retire_idle(self) -> None:
        while not self._closed.wait(60):
            with self._lock:
                for key in self._warm.keys() - {BARE}:
                    if time.monotonic() - self._warm[key].used_at > IDLE_SECONDS:
                        self._retire(key)

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            for key in list(self._warm):
                self._retire(key)
        for template in self._retired:
            template.end()
