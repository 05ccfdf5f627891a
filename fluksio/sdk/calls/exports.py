"""Exports."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Any

from fluksio.errors import ClientError
from fluksio.sdk.calls import Calls, Json
from fluksio.sdk.connection import route, to_json
from fluksio.sdk.handle import Names, joined


def _names_runs(selectors: Json) -> bool:
    """Unlike the defaults, an empty list is what a search that found nothing gives."""
    ids = selectors.get("ids")
    return bool(ids) if isinstance(ids, (str, tuple)) else ids is not None


def _selection(selectors: Json) -> Json:
    """For a body, which holds any number of ids where a proxy limits an address."""
    given = {name: value for name, value in selectors.items() if value is not None}
    texts = {k: joined(v) if isinstance(v, Iterable) else str(v) for k, v in given.items()}
    if _names_runs(selectors) and not texts["ids"]:
        raise ClientError("No run is named. Name some, or leave `ids` or --run out to export all.")
    return {name: text for name, text in texts.items() if text}


class ExportCalls(Calls):
    """Filters are `where`, `status`, `group`, `since` and `until`; `sort` and `order` rank."""

    def export_metrics(
        self, flow: str = "", ids: Names = (), name: Names = "", stride: int = 1, **filters: Any
    ) -> list[Json]:
        """A row per run, series and step. `export_rows` gives them without holding them all."""
        selectors = {"flow": flow, "ids": ids, "name": name, "stride": stride}
        return list(self.export_rows("metrics", **selectors, **filters))

    def export_runs(
        self,
        flow: str = "",
        ids: Names = (),
        params: Names = "",
        metrics: Names = "",
        **filters: Any,
    ) -> list[Json]:
        """A row per run, with the parameters that varied and the numbers of its result."""
        selectors = {"flow": flow, "ids": ids, "params": params, "metrics": metrics}
        return list(self.export_rows("runs", **selectors, **filters))

    def export_rows(self, table: str, **selectors: Any) -> Iterator[Json]:
        """The rows of `metrics` or `runs`, as they arrive."""
        if _names_runs(selectors):
            selectors["ids"] = joined(selectors["ids"])
            if not selectors["ids"]:
                return
        rest = b""
        for block in self.export_blocks(table, "jsonl", **selectors):
            lines, _, rest = (rest + block).rpartition(b"\n")
            yield from json.loads(b"[" + lines.replace(b"\n", b",") + b"]")

    def export_blocks(self, table: str, format: str, **selectors: Any) -> Iterator[bytes]:
        """The same as `csv` or `jsonl`, in pieces. Raises if it is cut short."""
        body = to_json(_selection(selectors) | {"format": format}).encode()
        with self._http.open("POST", route("runs", "export", table), body) as response:
            while block := self._http.read(response, 1 << 20):
                yield block

    def export_names(self, table: str, **selectors: Any) -> list[str]:
        """What the selected runs have: series for `metrics`, and columns for `runs`."""
        return self._array("POST", "runs", "export", table, "names", body=_selection(selectors))
