"""Live flows and their messages. A message's name is `<flow>.<message>`."""

from __future__ import annotations

from typing import Any

from fluksio.sdk.calls import Calls, Json


class LiveCalls(Calls):
    def post(self, message: str, value: Any) -> None:
        """Publish a value. It is stored when this returns, and its consumers are woken."""
        self._object("POST", "messages", message, body={"value": value})

    def messages(self) -> list[Json]:
        return self._array("GET", "messages")

    def history(self, message: str) -> list[Json]:
        """The last values, oldest first, each with its `ts`."""
        return list(self._object("GET", "messages", message, "history")["points"])

    def state(self, flow: str) -> Json:
        """Whether a flow is `active`, its `values`, and how its `nodes` are doing."""
        return self._object("GET", "flows", flow, "state")

    def start(self, flow: str) -> Json:
        return self._object("POST", "flows", flow, "start")

    def stop(self, flow: str) -> Json:
        return self._object("POST", "flows", flow, "stop")

    def trigger(self, flow: str, node: str, /, **values: Any) -> None:
        """Call a node now, with `values` by port in place of the latest."""
        self._object("POST", "flows", flow, "nodes", node, "trigger", body={"values": values})
