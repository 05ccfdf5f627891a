"""Resuming runs from their checkpoints."""

from __future__ import annotations

from fluksio.sdk.calls import Calls, Json


class CheckpointCalls(Calls):
    def resume(self, run_id: str) -> Json:
        """Like `retry`, but each node is handed the last checkpoint that it saved."""
        return self._object("POST", "runs", run_id, "resume")

    def resume_group(self, group: str) -> list[Json]:
        return self._array("POST", "runs", "groups", group, "resume")

    def checkpoints(self, run_id: str) -> list[Json]:
        """The last checkpoint of each node: `node`, `run`, `saved_at`, `steps` and `reference`."""
        return self._array("GET", "runs", run_id, "checkpoints")
