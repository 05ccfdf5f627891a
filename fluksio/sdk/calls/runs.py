"""Submitting, reading and ending runs."""

from __future__ import annotations

import http.client
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from fluksio.sdk.calls import Calls, Json
from fluksio.sdk.handle import RunHandle, joined


class RunCalls(Calls):
    def submit(
        self,
        flow: str,
        params: Mapping[str, Any] | None = None,
        seed: int | None = None,
        no_cache: bool = False,
        **options: Any,
    ) -> RunHandle:
        """Options are `name`, `tags`, `note`, `draft`, `cause` and `idempotency_key`."""
        body = {"params": dict(params or {}), "seed": seed, "no_cache": no_cache, "cause": "sdk"}
        return RunHandle(self, self._object("POST", "runs", "flows", flow, body=body | options))

    def sweep(
        self, flow: str, runs: Iterable[Json], no_cache: bool = False, **options: Any
    ) -> list[RunHandle]:
        """Submit a run for each `{"params": ..., "seed": ...}`, in one group."""
        body = {"runs": list(runs), "no_cache": no_cache, "cause": "sdk"} | options
        rows = self._array("POST", "runs", "flows", flow, "sweep", body=body)
        return [RunHandle(self, row) for row in rows]

    def run(self, run_id: str, wait: float | None = None) -> Json:
        """A run in full; with `wait`, once it has ended or that many seconds have passed."""
        return self._object("GET", "runs", run_id, wait=wait)

    def runs(self, flow: str = "", limit: int = 20, **filters: Any) -> list[Json]:
        """Newest first, or by `sort` and `order`; with `results`, each has its result.

        Filters are `where`, `status`, `group`, `since`, `before` and `offset`.
        """
        return self._array("GET", "runs", flow=flow, limit=limit, **filters)

    def overview(self) -> list[Json]:
        return self._array("GET", "runs", "overview")

    def cancel(self, run_id: str) -> Json:
        return self._object("POST", "runs", run_id, "cancel")

    def cancel_group(self, group: str) -> int:
        return int(self._object("POST", "runs", "groups", group, "cancel")["count"])

    def retry(self, run_id: str) -> Json:
        return self._object("POST", "runs", run_id, "retry")

    def retry_group(self, group: str) -> list[Json]:
        return self._array("POST", "runs", "groups", group, "retry")

    def delete(self, run_id: str) -> None:
        self._object("DELETE", "runs", run_id)

    def delete_runs(self, flow: str) -> int:
        return int(self._object("DELETE", "runs", flow=flow)["count"])

    @contextmanager
    def events(self, flow: str = "", types: Iterable[str] = ()) -> Iterator[Iterator[list[Json]]]:
        """Listen from now on. Gives lists of events, and an empty one every two seconds."""

        def batches(response: http.client.HTTPResponse) -> Iterator[list[Json]]:
            with suppress(OSError, http.client.HTTPException, ValueError):
                yield from map(json.loads, response)
            raise self._http.lost("it ended the stream of events")

        with self._http.open("GET", "/events", flow=flow, types=joined(types)) as response:
            stream = batches(response)
            next(stream)  # sent once the engine listens
            yield stream

    def metrics(self, run_id: str, name: str = "", stride: int = 1) -> list[Json]:
        return self._array("GET", "runs", run_id, "metrics", name=name, stride=stride)

    def metric_names(self, ids: Iterable[str] = (), flow: str = "") -> list[str]:
        return self._array("GET", "runs", "metrics", "names", ids=joined(ids), flow=flow)

    def compare(self, ids: Iterable[str], metric: str, x: str = "") -> Json:
        return self._object("GET", "runs", "series", "compare", ids=joined(ids), metric=metric, x=x)
