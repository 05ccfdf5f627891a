"""The queue `fluksio.runs`: publishing to it, and a Celery worker for it in this process."""

import logging
import os
import socket
import threading
from typing import Any

from celery.exceptions import WorkerShutdown
from celery.worker import WorkController

from fluksio_core.executor.celery_app import JOB, QUEUE, TASK, App
from fluksio_core.executor.dispatch import ROUTED

log = logging.getLogger(__name__)


class RunQueue:
    def __init__(self, app: App) -> None:
        self._app = app
        self._producer: Any = None
        self._using = threading.Lock()
        self._worker: WorkController | None = None
        self._ready = threading.Event()

    def _channel(self) -> Any:
        if self._producer is None:
            channel = self._app.connection_for_write().channel()
            self._producer = self._app.amqp.Producer(channel, auto_declare=False)
        return self._producer.channel

    def send(self, run_id: str, lane: int) -> bool:
        queue = self._app.own_queue if lane == ROUTED else QUEUE
        return self._publish(TASK, run_id, (run_id, lane == ROUTED), queue, lane)

    def send_job(self, queue: str, argument: str) -> None:
        self._publish(JOB, os.urandom(8).hex(), (queue, argument), queue, ROUTED)

    def _publish(self, task: str, id: str, arguments: Any, queue: str, lane: int) -> bool:
        """Publish in Celery's message protocol; `send_task` would take twice as long."""
        with self._using:
            try:
                self._channel()
                self._producer.publish(
                    (arguments, {}, {}),
                    serializer="json",
                    exchange="",
                    routing_key=queue,
                    priority=lane,
                    headers={"lang": "py", "task": task, "id": id, "ignore_result": True},
                )
            except Exception as error:
                log.warning("The broker failed (%s). Queued runs start when it is back.", error)
                return False
        return True

    def size(self) -> int | None:
        """How many messages wait; None if the broker does not answer."""
        try:
            with self._using:
                channel = self._channel()
            return int(channel._size(QUEUE))
        except Exception:
            return None

    def start_worker(self, executor_id: str) -> None:
        self._worker = WorkController(
            app=self._app,
            hostname=f"fluksio-{executor_id[:8]}@{socket.gethostname()}",
            ready_callback=lambda consumer: self._ready.set(),
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        )
        self._thread = threading.Thread(target=self._worker.start, name="celery", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Call once no run is active."""

        def leave_loop() -> None:
            raise WorkerShutdown(0)

        if self._worker and self._ready.wait(2):
            if self._app.broker:
                self._worker.hub.call_soon(leave_loop)
                self._thread.join(2)  # if the broker is away, it stays busy reconnecting
            else:
                self._app.mailbox.close()
                self._worker.stop()
