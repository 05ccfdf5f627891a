"""A Celery app with one task, and a Celery worker for it in this process."""

import threading
from collections.abc import Callable
from typing import Any

from celery import Celery
from celery.backends.base import DisabledBackend
from celery.loaders.base import BaseLoader
from celery.worker import WorkController
from kombu import Connection

from fluksio_core.executor import broker
from fluksio_core.executor.slots import Slots

QUEUE = "fluksio.runs"
TASK = "fluksio.run"
# Threads start on demand. Slots bound the work; this bounds runs that wait or work elsewhere.
THREADS = 1024


class Loader(BaseLoader):  # type: ignore[misc]
    def read_configuration(self, env: str = "") -> None:
        """CELERY_CONFIG_MODULE is another project's."""


class App(Celery):  # type: ignore[misc]
    """Takes its broker and backend from us alone: Celery would let CELERY_* override them."""

    mailbox: broker.Mailbox

    def connection_for_read(self, url: str | None = None, **options: Any) -> Connection:
        return Connection(transport=broker.Transport, transport_options={"mailbox": self.mailbox})

    connection_for_write = connection_for_read

    def _get_backend(self) -> DisabledBackend:
        return DisabledBackend(self)


class CeleryWorker:
    def __init__(self, execute: Callable[[str, bool], None], slots: Slots) -> None:
        app = self._app = App("fluksio", loader=Loader, fixups=(), set_as_current=False)
        app.mailbox = broker.Mailbox(slots.try_take)
        slots.on_free = app.mailbox.wake
        app.conf.update(
            task_default_queue=QUEUE,
            task_ignore_result=True,
            worker_disable_rate_limits=True,
            worker_enable_remote_control=False,
            worker_hijack_root_logger=False,
        )

        def drive_run(run_id: str, routed: bool) -> None:
            execute(run_id, routed)

        app.task(drive_run, name=TASK, shared=False, lazy=False)
        self._producer = app.amqp.Producer(app.connection_for_write(), auto_declare=False)
        self._ready = threading.Event()
        self._worker = WorkController(
            app=app,
            pool_cls="threads",
            concurrency=THREADS,
            ready_callback=lambda consumer: self._ready.set(),
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        )
        # Pool threads look the task up on the current app, and drop it silently on another.
        self._worker.pool.executor._initializer = app.set_current
        threading.Thread(target=self._worker.start, name="celery", daemon=True).start()

    def send(self, run_id: str, *, bulk: bool, routed: bool) -> None:
        """Publish in Celery's message protocol; `send_task` would take twice as long."""
        self._producer.publish(
            ((run_id, routed), {}, {}),
            serializer="json",
            exchange="",
            routing_key=QUEUE,
            priority=broker.ROUTED if routed else broker.SWEEP if bulk else broker.SINGLE,
            headers={"lang": "py", "task": TASK, "id": run_id, "ignore_result": True},
        )

    def stop(self) -> None:
        """Call once no run is active."""
        self._ready.wait(5)
        self._app.mailbox.close()
        self._worker.stop()
        self._app.close()
