"""Metrics are read from the database when scraped, so no process has to count."""

import time
from collections.abc import Iterator

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily
from sqlalchemy import func, select

from fluksio_core.engine import Engine
from fluksio_core.runs.history import STATUSES
from fluksio_core.store.tables import runs

CONTENT_TYPE = CONTENT_TYPE_LATEST
BY_STATUS = select(runs.c.status, func.count().label("count")).group_by(runs.c.status)
OLDEST = select(runs.c.created_at).where(runs.c.status == "queued").order_by(runs.c.seq).limit(1)


class Collector:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def collect(self) -> Iterator[GaugeMetricFamily]:
        health = self._engine.fleet.health()
        up = GaugeMetricFamily("fluksio_up", "Whether a part answers.", labels=["part"])
        for part in ("database", "broker"):
            up.add_metric([part], health[part])
        yield up
        if health["broker"]:
            yield GaugeMetricFamily(
                "fluksio_queue_messages", "Waiting in the broker.", health["backlog"]
            )
        if health["database"]:
            slots = sum(executor["max_runs"] for executor in health["executors"])
            yield GaugeMetricFamily(
                "fluksio_executors", "Live executors.", len(health["executors"])
            )
            yield GaugeMetricFamily("fluksio_slots", "Runs that the executors take at once.", slots)
            yield from self._runs()

    def _runs(self) -> Iterator[GaugeMetricFamily]:
        counts = {row["status"]: row["count"] for row in self._engine.database.all(BY_STATUS)}
        by_status = GaugeMetricFamily("fluksio_runs", "Runs in the history.", labels=["status"])
        for status in STATUSES:
            by_status.add_metric([status], counts.get(status, 0))
        yield by_status
        oldest = self._engine.database.one(OLDEST)
        waited = time.time() - oldest["created_at"] if oldest else 0
        yield GaugeMetricFamily("fluksio_oldest_queued_seconds", "The longest wait so far.", waited)


def exposition(engine: Engine) -> bytes:
    return generate_latest(Collector(engine))
