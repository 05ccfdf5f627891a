"""Keeps a template per flow that imports libraries, and runners forked ahead from each."""

import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from fluksio_core.encoding import Json
from fluksio_core.errors import MachineGone, NodeFailed
from fluksio_core.interfaces import Machine, RunnerHandle, TemplateHandle
from fluksio_core.limits import MAX_MESSAGE
from fluksio_core.runtime import runner

MAX_TEMPLATES = 6
IDLE_SECONDS = 900
WITHHELD = ("FLUKSIO_SECRET_KEY", "FLUKSIO_DATABASE", "FLUKSIO_BROKER")

Key = tuple[str, str, str]
"""A project, a flow, and the signature of how its code sets the environment."""
BARE: Key = ("", "", "")


@dataclass
class Warm:
    template: TemplateHandle
    spares: deque[RunnerHandle] = field(default_factory=deque)
    used_at: float = field(default_factory=time.monotonic)

    def drop_spares(self) -> None:
        while self.spares:
            self.spares.pop().close()


class Pool:
    """The warm processes of one machine."""

    def __init__(
        self, start_template: Callable[[Json], TemplateHandle], setup: Json, spares: int
    ) -> None:
        self._start_template, self._setup, self._spares = start_template, setup, spares
        self._warm: dict[Key, Warm] = {}
        self._recipes: dict[Key, Json] = {}
        self._retired: list[TemplateHandle] = []
        self._lock = threading.Lock()
        self._closed = False
        self.signatures: dict[tuple[str, str], str] = {}
        """What each node's code last gave, by project and node name."""

    def refresh(self) -> None:
        """Start every template anew when it is next needed."""
        with self._lock:
            for key in list(self._warm):
                self._retire(key)

    def take(self, key: Key) -> RunnerHandle:
        with self._lock:
            warm = self._warm_for(key)
            while warm.spares:
                if (spare := warm.spares.popleft()).alive():
                    return spare
                spare.close()
            return self._fork(key)

    def replenish(self, key: Key) -> None:
        with self._lock, suppress(MachineGone):
            if not self._closed and len(self._warm_for(key).spares) < self._spares:
                spare = self._fork(key)
                self._warm_for(key).spares.append(spare)

    def learn(self, key: Key, cwd: str, report: Json) -> None:
        """Preload from now on what a call imported."""
        with self._lock:
            recipe = {"cwd": cwd, "signature": key[2], "writes": report["writes"], "imports": {}}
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

    def unlearn(self, key: Key) -> None:
        with self._lock:
            self._retire(key)
            self._recipes.pop(key, None)

    def _warm_for(self, key: Key) -> Warm:
        key = key if key in self._recipes else BARE
        if key not in self._warm:
            if len(self._warm) >= MAX_TEMPLATES:
                self._retire(min(self._warm.keys() - {BARE}, key=lambda k: self._warm[k].used_at))
            setup = self._setup | self._recipes.get(key, {})
            self._warm[key] = Warm(self._start_template(setup))
        self._warm[key].used_at = time.monotonic()
        return self._warm[key]

    def _fork(self, key: Key) -> RunnerHandle:
        for _ in range(3):  # its own template, the bare one, and a new bare one
            try:
                return self._warm_for(key).template.fork()
            except ConnectionError:  # the template has died, perhaps of what it preloaded
                self._retire(key if key in self._recipes else BARE)
                self._recipes.pop(key, None)
        raise NodeFailed("No runner starts. Check the interpreter that nodes run on.")

    def _retire(self, key: Key) -> None:
        if warm := self._warm.pop(key, None):
            warm.drop_spares()
            warm.template.retire()
            self._retired.append(warm.template)
        self._retired = [template for template in self._retired if not template.ended()]

    def retire_idle(self) -> None:
        with self._lock:
            for key in self._warm.keys() - {BARE}:
                if time.monotonic() - self._warm[key].used_at > IDLE_SECONDS:
                    self._retire(key)

    def close(self) -> None:
        self._closed = True
        self.refresh()
        for template in self._retired:
            template.end()


class Pools:
    def __init__(self, extensions: dict[str, str], spares: int) -> None:
        self._setup, self._spares = {"extensions": extensions, "max_message": MAX_MESSAGE}, spares
        environment = {k: v for k, v in os.environ.items() if k not in WITHHELD}
        self._local = Pool(
            partial(runner.Template, sys.executable, environment), self._setup, spares
        )
        self._remote: dict[Machine, Pool] = {}
        self._closed = threading.Event()

    def of(self, machine: Machine | None) -> Pool:
        if machine is None:
            return self._local
        return self._remote.get(machine) or self._remote.setdefault(
            machine, Pool(machine.start_template, self._setup, self._spares)
        )

    def start(self) -> None:
        self._local.replenish(BARE)
        threading.Thread(target=self._tidy, name="templates", daemon=True).start()

    def _tidy(self) -> None:
        while not self._closed.wait(60):
            self._local.retire_idle()
            for machine, pool in list(self._remote.items()):
                if machine.gone:
                    self._remote.pop(machine).close()
                else:
                    pool.retire_idle()

    def close(self) -> None:
        self._closed.set()
        for pool in (self._local, *self._remote.values()):
            pool.close()
