"""The calls of the plugin `query`. `runs` and the exports take `where`, `sort` and `order` too."""

from __future__ import annotations

from typing import Any

from fluksio.sdk.calls import Calls, Json


class QueryCalls(Calls):
    """With `expect`, nothing is done unless the filter matches just that many runs."""

    def count(self, where: str = "", **filters: Any) -> int:
        """Filters are `flow`, `status` and `group`."""
        return int(self._object("GET", "query", "count", where=where, **filters)["count"])

    def annotate(self, run_id: str, **changes: Any) -> Json:
        """Changes are `name`, `note`, `tags`, `add_tags` and `remove_tags`."""
        return self._object("PATCH", "runs", run_id, body=changes)

    def annotate_where(self, where: str, expect: int | None = None, **changes: Any) -> int:
        body = {"where": where, "expect": expect} | changes
        return int(self._object("POST", "query", "annotate", body=body)["count"])

    def cancel_where(self, where: str, expect: int | None = None) -> Json:
        """`count` says how many of them had not ended."""
        return self._act("cancel", where, expect)

    def retry_where(self, where: str, expect: int | None = None) -> Json:
        """The new runs are in `runs`, and those that could not be retried in `failed`."""
        return self._act("retry", where, expect)

    def delete_where(self, where: str, expect: int) -> Json:
        """The deleted runs' ids are in `done`, and those that are running in `failed`."""
        return self._act("delete", where, expect)

    def _act(self, action: str, where: str, expect: int | None) -> Json:
        body = {"action": action, "where": where, "expect": expect}
        return self._object("POST", "runs", "bulk", body=body)
