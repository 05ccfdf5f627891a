"""What a run's nodes used of their machines."""

from __future__ import annotations

from fluksio.sdk.calls import Calls, Json


class UsageCalls(Calls):
    def usage(self, run_id: str) -> list[Json]:
        """For each sampled node: `seconds`, `cpu`, `memory`, `gpu` and `gpu_memory` as columns."""
        return self._array("GET", "runs", run_id, "usage")
