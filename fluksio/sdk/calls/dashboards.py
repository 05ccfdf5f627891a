"""Dashboards."""

from __future__ import annotations

from fluksio.errors import ApiError
from fluksio.sdk.calls import Calls, Json


class DashboardCalls(Calls):
    def dashboards(self) -> list[Json]:
        return self._array("GET", "dashboards")

    def get_dashboard(self, name: str, draft: bool = False) -> Json:
        """The published document, or with `draft` the working copy."""
        return self._object("GET", "dashboards", name, draft=draft or None)

    def put_dashboard(self, document: Json) -> Json:
        """Save a draft. A `version` in the document must be the current one."""
        if "name" not in document:
            raise ApiError(422, "The dashboard document has no `name`. Give it one.")
        return self._object("PUT", "dashboards", document["name"], body=document)

    def publish_dashboard(self, name: str, version: int | None = None) -> Json:
        return self._object("POST", "dashboards", name, "publish", body={"version": version})

    def discard_dashboard_draft(self, name: str, version: int | None = None) -> Json:
        return self._object("POST", "dashboards", name, "discard-draft", body={"version": version})

    def delete_dashboard(self, name: str) -> None:
        self._object("DELETE", "dashboards", name)

    def dashboard_from_flow(self, flow: str, force: bool = False) -> Json:
        """Publish `<flow>_results`. Only `force` overwrites one that was edited."""
        return self._object("POST", "dashboards", "from-flow", flow, body={"force": force})
