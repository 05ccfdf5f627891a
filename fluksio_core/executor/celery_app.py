"""The Celery app, with a worker that takes a run only when it has a slot for it.

It leans on Celery's internals, which is why setup.cfg bounds its version.
"""

from collections.abc import Callable
from typing import Any, ClassVar

from celery import Celery, bootsteps
from celery.backends.base import DisabledBackend
from celery.loaders.base import BaseLoader
from kombu import Connection, Consumer, Queue

from fluksio_core.executor import memory_broker
from fluksio_core.executor.slots import Slots
from fluksio_core.threads import Threads

QUEUE = "fluksio.runs"
TASK, JOB = "fluksio.run", "fluksio.job"
# Threads start on demand. Slots bound the work; this bounds runs that wait or work elsewhere.
THREADS = 1024
# The row is the truth, so the broker need not keep a message until it is acknowledged.
REDIS_OPTIONS = {"ack_emulation": False, "socket_timeout": 5, "socket_connect_timeout": 5}


class Loader(BaseLoader):  # type: ignore[misc]
    def read_configuration(self, env: str = "") -> None:
        """CELERY_CONFIG_MODULE is another project's."""


class App(Celery):  # type: ignore[misc]
    """Takes its broker and backend from us alone: Celery would let CELERY_* override them."""

    # An executor sets these before the worker starts.
    execute: Callable[[str, bool], None]
    slots: Slots
    own_queue: str
    """For runs that this executor has admitted. They need no slot, so they pass the others."""
    jobs: dict[str, Callable[[str], None]]
    """By a plugin's queue, what works on its messages. They need no slot either."""

    def __init__(self, broker: str) -> None:
        super().__init__("fluksio", loader=Loader, fixups=(), set_as_current=False)
        self.broker, self.mailbox = broker, memory_broker.Mailbox()
        # Pool threads look the task up on the current app, and drop it silently on another.
        self.threads = Threads(THREADS, "task", self.set_current)
        self.conf.update(
            broker_connection_max_retries=None,
            broker_connection_retry_on_startup=True,
            task_default_queue=QUEUE,
            task_ignore_result=True,
            worker_concurrency=THREADS,
            worker_disable_rate_limits=True,
            worker_enable_prefetch_count_reduction=False,
            worker_enable_remote_control=bool(broker),
            worker_hijack_root_logger=False,
            worker_pool="threads",
        )

        def drive_run(run_id: str, routed: bool = False) -> None:
            self.execute(run_id, routed)

        def do_job(queue: str, argument: str) -> None:
            self.jobs[queue](argument)

        self.task(drive_run, name=TASK, shared=False, lazy=False)
        self.task(do_job, name=JOB, shared=False, lazy=False)
        self.steps["consumer"].add(Gate)

    def connection_for_read(self, url: str | None = None, **options: Any) -> Connection:
        if self.broker:
            return Connection(self.broker, transport_options=REDIS_OPTIONS)
        mailbox = {"mailbox": self.mailbox}
        return Connection(transport=memory_broker.Transport, transport_options=mailbox)

    connection_for_write = connection_for_read

    def _get_backend(self) -> DisabledBackend:
        return DisabledBackend(self)


class Gate(bootsteps.StartStopStep):  # type: ignore[misc]
    """Any prefetching would strand a run behind a long one while another executor idles."""

    requires: ClassVar[list[str]] = ["celery.worker.consumer.tasks:Tasks"]

    def start(self, consumer: Any) -> None:
        app, hub = consumer.app, consumer.hub
        consumer.pool.executor = app.threads
        consumer.task_consumer.channel.qos.can_consume = app.mailbox.has_room = app.slots.has_room
        app.slots.on_free = (lambda: hub.call_soon(lambda: None)) if hub else app.mailbox.wake
        consumer.on_task_message.add(self._occupy)
        Consumer(
            consumer.connection.channel(),
            [Queue(name, no_declare=True) for name in (app.own_queue, *app.jobs)],
            accept=["json"],
            on_message=lambda message: consumer.task_consumer.on_message(message),
        ).consume()

    def _occupy(self, request: Any) -> None:
        if request.name == TASK and not any(request.args[1:]):
            request.app.slots.occupy()
