"""What monitoring asks for."""

from typing import Any

from flask import Response

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine


def add_routes(blueprint: Any, engine: Engine) -> None:
    def health() -> tuple[Json, int]:
        """The database, the broker and the executors. 503 unless a run could be executed."""
        report = engine.fleet.health()
        if report["ok"]:
            return report, 200
        down = [
            f"The {part} does not answer." for part in ("database", "broker") if not report[part]
        ]
        detail = " ".join(down) or "No executor is running. Start one with `fluksio executor`."
        return report | {"detail": detail}, 503

    def prometheus_metrics() -> Response:
        """Metrics of the whole engine for Prometheus. Every web process gives the same."""
        from fluksio_operations.prometheus import CONTENT_TYPE, exposition

        return Response(exposition(engine), content_type=CONTENT_TYPE)

    blueprint.get("/health")(health)
    blueprint.get("/metrics")(prometheus_metrics)
