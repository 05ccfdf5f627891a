"""The attached workers, as every process of an engine hears of them over the transport."""

import threading
import time
from collections.abc import Callable
from itertools import count

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.interfaces import HERE
from fluksio_core.runs.history import iso
from fluksio_devices.worker import Worker, to_executor

ROSTER = "workers"
BEAT = 2.0
# The process that holds a worker's socket speaks of it each second, unless it has died.
SILENCE = 8.0


class Roster:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._workers: dict[str, Worker] = {}
        self._closed = threading.Event()
        self.on_change: Callable[[], None] = lambda: None
        self._subscriptions = [
            engine.transport.subscribe(ROSTER, self._hear_of_worker),
            engine.transport.subscribe(to_executor(engine.presence.id), self._hear_from_worker),
        ]
        threading.Thread(target=self._keep, name="roster", daemon=True).start()

    def workers(self) -> list[Worker]:
        return list(self._workers.values())

    def get(self, worker_id: str) -> Worker | None:
        return self._workers.get(worker_id)

    def name_for(self, wanted: str, agent: str, token: str) -> str:
        """A name that no other worker has. An agent that is back replaces its former self."""
        for worker in self.workers():
            if (worker.state["agent"], worker.state["token"]) == (agent, token):
                worker.drop("it has attached again")
        taken = {worker.name for worker in self.workers()} | {HERE.worker}
        names = (wanted if number == 1 else f"{wanted}-{number}" for number in count(1))
        return next(name for name in names if name not in taken)

    def listing(self) -> list[Json]:
        shown = (
            "name",
            "labels",
            "max_parallel",
            "in_flight",
            "python",
            "cpus",
            "ram_mb",
            "draining",
        )
        return [
            {key: state[key] for key in shown}
            | {key: iso(state[key]) for key in ("attached_at", "last_seen")}
            | {"gpus": len(state["gpus"])}
            for state in (worker.state for worker in self.workers() if not worker.gone)
        ]

    def _hear_of_worker(self, message: Json) -> None:
        if message["op"] == "left":
            self._remove(message["id"])
        elif message["op"] == "present":
            state = message["worker"]
            known = self._workers.get(state["id"])
            if known is None:
                self._workers[state["id"]] = Worker(self._engine, state, self._remove)
                self.on_change()
            else:
                before, known.state, known.heard = known.state, state, time.monotonic()
                freed = self._engine.settings.broker and state["in_flight"] < before["in_flight"]
                if freed or before["draining"] != state["draining"]:
                    self.on_change()

    def _hear_from_worker(self, message: Json) -> None:
        if worker := self._workers.get(message["from"]):
            worker.deliver(message)

    def _remove(self, worker_id: str) -> None:
        if worker := self._workers.pop(worker_id, None):
            worker.lose()
            self.on_change()

    def _keep(self) -> None:
        while not self._closed.wait(BEAT):
            for worker in self.workers():
                if time.monotonic() - worker.heard > SILENCE:
                    worker.drop("nothing was heard of it")
                else:
                    worker.reassure()

    def close(self) -> None:
        self._closed.set()
        for unsubscribe in self._subscriptions:
            unsubscribe()
        for worker in self.workers():
            worker.lose()
