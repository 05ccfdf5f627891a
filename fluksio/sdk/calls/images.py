"""The images that a run emitted."""

from __future__ import annotations

from fluksio.sdk.calls import Calls, Json


class ImageCalls(Calls):
    def image_ports(self, run_id: str) -> list[Json]:
        """Each `image` port's `name`, and the `count` of its steps."""
        return self._array("GET", "runs", run_id, "images")

    def images(self, run_id: str, name: str, start: int = 0, limit: int = 100) -> list[Json]:
        """Up to 1,000 of a port's images from the step `start` on: `step`, `ts` and `reference`."""
        return self._array("GET", "runs", run_id, "images", name, start=start, limit=limit)
