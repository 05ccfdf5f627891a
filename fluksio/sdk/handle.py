"""One run, as the Client hands it out."""

from __future__ import annotations

import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, cast

from fluksio.errors import ApiError
from fluksio.sdk.calls import Calls, Json

if TYPE_CHECKING:
    from fluksio.sdk.client import Client

Names = Iterable["str | RunHandle"]
PENDING = ("queued", "running")
LONG_POLL = 30.0


def joined(names: Names) -> str:
    if isinstance(names, str):
        return names
    return ",".join(name.id if isinstance(name, RunHandle) else name for name in names)


class RunHandle:
    """A run as it was last read. `refresh` and `wait` read it again."""

    def __init__(self, client: Calls, row: Json) -> None:
        self._client, self.row = cast("Client", client), row
        self.id: str = row["id"]

    def __repr__(self) -> str:
        return f"<run {self.id} of {self.row['flow']}: {self.status}>"

    def __getitem__(self, key: str) -> Any:
        return (self.row if key in self.row else self.refresh().row)[key]

    @property
    def status(self) -> str:
        return str(self.row["status"])

    @property
    def done(self) -> bool:
        return self.status not in PENDING

    @property
    def result(self) -> Json:
        return dict(self["result"])

    @property
    def artifacts(self) -> list[Json]:
        return list(self["artifacts"])

    @property
    def failures(self) -> list[Json]:
        """The records of the nodes that failed."""
        return [node for node in self["nodes"] if node["status"] == "error"]

    def refresh(self) -> RunHandle:
        self.row = self._client.run(self.id)
        return self

    def wait(self, timeout: float = 0.0) -> RunHandle:
        """Block until the run ends. A `timeout` other than 0 raises TimeoutError when it is up."""
        deadline = time.monotonic() + (timeout or float("inf"))
        while True:
            left = max(0.0, deadline - time.monotonic())
            self.row = self._client.run(self.id, wait=min(left, LONG_POLL))
            if self.done:
                return self
            if time.monotonic() >= deadline:
                raise TimeoutError(f"Run {self.id} is still {self.status} after {timeout:g} s.")

    def cancel(self) -> RunHandle:
        self._client.cancel(self.id)
        return self.refresh()

    def annotate(self, **changes: Any) -> RunHandle:
        """Changes are `name`, `note`, `tags`, `add_tags` and `remove_tags`."""
        self._client.annotate(self.id, **changes)
        return self.refresh()

    def metrics(self, name: str = "") -> list[Json]:
        return self._client.metrics(self.id, name)

    def artifact(self, name: str) -> Json:
        """An artifact's entry, by its full name, its bare name or its file name."""
        artifacts = self.artifacts if self.done else self.refresh().artifacts
        names = (name, f"{self.row['flow']}.{name}")
        found = [a for a in artifacts if a["name"] in names]
        latest = (a for a in artifacts if not a["name"].startswith(f"{a['node']}/{name}/"))
        found = found or [a for a in latest if a["filename"] == name]
        if len({artifact["digest"] for artifact in found}) != 1:
            known = ", ".join(artifact["name"] for artifact in found or artifacts) or "none"
            problem = "several artifacts called" if found else "no artifact"
            raise ApiError(404, f"Run {self.id} has {problem} '{name}'. It has: {known}.")
        return found[0]

    def download(self, name: str) -> bytes:
        return self._client.download(self.artifact(name)["digest"])
