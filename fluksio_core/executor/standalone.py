"""Runs an engine inside a worker that the `celery` command started."""

from dataclasses import replace
from typing import Any

from celery import bootsteps

from fluksio_core.engine import Engine
from fluksio_core.errors import FluksioError
from fluksio_core.executor.celery_app import THREADS, App
from fluksio_core.settings import Settings


def standalone_app() -> App:
    try:
        settings = Settings.from_environment()
    except FluksioError as error:
        raise SystemExit(f"error: {error}") from None
    if not settings.broker:
        raise SystemExit("error: Set FLUKSIO_BROKER, and the other variables of the engine.")

    class RunEngine(bootsteps.StartStopStep):  # type: ignore[misc]
        def __init__(self, worker: Any, **options: Any) -> None:
            if not worker.pool_cls.__module__.endswith(".thread"):
                raise SystemExit("error: Fluksio starts its own processes. Leave out --pool.")
            # --concurrency means runs on this machine's CPUs. Waiting runs need threads too.
            runs = settings.max_runs if worker.concurrency == THREADS else worker.concurrency
            worker.concurrency = worker.min_concurrency = THREADS
            try:
                self.engine = Engine(replace(settings, max_runs=runs))
                self.engine.executor.adopt(worker.app)
                self.engine.start()
            except FluksioError as error:
                raise SystemExit(f"error: {error}") from None

        def close(self, worker: Any) -> None:
            self.engine.drain()  # before Celery waits, without a limit, for its tasks

        def stop(self, worker: Any) -> None:
            self.engine.stop()

        terminate = stop

    app = App(settings.broker)
    app.steps["worker"].add(RunEngine)
    return app
