"""Searching for a flow's best parameters."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fluksio.sdk.calls import Calls, Json

FIRST_PAUSE, LONGEST_PAUSE = 0.02, 0.3


class SearchCalls(Calls):
    def search(self, flow: str, space: Mapping[str, str | Sequence[Any]], **options: Any) -> Json:
        """Start a search. `space` has ranges such as "log(1e-4,1e-1)", and lists of choices.

        Give `minimize` or `maximize`. The other options are `trials`, `params`, `parallel`, `seed`,
        `prune`, `prune_after`, `draft`, `no_cache`, `name`, `tags` and `note`.
        """
        return self._object(
            "POST", "searches", "flows", flow, body={"space": dict(space)} | options
        )

    def searches(self, flow: str = "", limit: int = 20) -> list[Json]:
        return self._array("GET", "searches", flow=flow, limit=limit)

    def get_search(self, search_id: str) -> Json:
        """A search with its `best` trial and the `history` of all."""
        return self._object("GET", "searches", search_id)

    def cancel_search(self, search_id: str) -> Json:
        return self._object("POST", "searches", search_id, "cancel")

    def wait_search(
        self, search_id: str, timeout: float = 0.0, progress: Callable[[Json], None] | None = None
    ) -> Json:
        """Block until a search ends. `progress` is handed the search each time that it is read."""
        deadline, pause = time.monotonic() + (timeout or float("inf")), FIRST_PAUSE
        while True:
            search = self.get_search(search_id)
            if progress:
                progress(search)
            if search["status"] != "running":
                return search
            if time.monotonic() >= deadline:
                raise TimeoutError(f"Search {search['id']} is still running after {timeout:g} s.")
            time.sleep(pause)
            pause = min(1.2 * pause, LONGEST_PAUSE)
