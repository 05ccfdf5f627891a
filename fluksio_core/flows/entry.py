"""One flow's published document and draft, and how the two change."""

import json
from dataclasses import dataclass

from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.errors import Conflict, NotFound, listing
from fluksio_core.store.database import Row

# The revision of a flow that does not exist.
ABSENT = "none"


@dataclass
class Entry:
    """One flow's documents. A draft that equals the published document is no draft."""

    name: str
    published: Json | None
    draft: Json | None
    updated_at: float
    discarded: int = 0
    """That draft's version is not used again, or a stale copy of it would pass for a later one."""

    @classmethod
    def read(cls, row: Row) -> "Entry":
        published, draft = (json.loads(row[key] or "null") for key in ("body", "draft"))
        return cls(row["name"], published, draft, row["updated_at"], row["discarded"] or 0)

    @property
    def exists(self) -> bool:
        return bool(self.draft or self.published)

    @property
    def working(self) -> Json:
        return self.draft or self.published or {}

    @property
    def revision(self) -> str:
        """Unlike the version, it follows every change to the working copy."""
        return encoding.digest(self.working) if self.exists else ABSENT

    @property
    def digest(self) -> str | None:
        """What the published document is stored under."""
        return encoding.digest(encoding.dump(self.published)) if self.published else None

    def node(self, node_id: str) -> Json:
        nodes: dict[str, Json] = {node["id"]: node for node in self.working["nodes"]}
        if node_id not in nodes:
            raise NotFound(f"Flow '{self.name}' has no node '{node_id}'. It has: {listing(nodes)}.")
        return nodes[node_id]

    def expect(self, version: int | None) -> None:
        if self.exists and version is not None and version != self.working["version"]:
            raise Conflict(
                f"Flow '{self.name}' is at version {self.working['version']}, not {version}: "
                "it has changed since you read it. Read it again and repeat your change."
            )

    def expect_revision(self, revision: str | None) -> None:
        if revision is None or revision == self.revision:
            return
        if revision == ABSENT:
            raise Conflict(f"There is a flow '{self.name}' already. Choose another name.")
        if not self.exists:
            raise Conflict(f"Flow '{self.name}' was deleted since you read it. Create it anew.")
        raise Conflict(
            f"Flow '{self.name}' has changed since you read it, so nothing was done. "
            "Read it again and repeat your change."
        )

    def propose(self, document: Json) -> None:
        if not same_flow(document, self.working):
            version = max(self.working.get("version", 0), self.discarded) + 1
            self.draft = document | {"version": version}

    def discard(self) -> None:
        if self.draft:
            self.discarded = max(self.discarded, self.draft["version"])
        self.draft = None

    def publish(self) -> None:
        self.published, self.draft = self.working, None

    def drop_empty_draft(self) -> None:
        if self.draft and self.published and same_flow(self.draft, self.published):
            self.published, self.draft = self.published | {"version": self.draft["version"]}, None


def same_flow(one: Json, other: Json) -> bool:
    # By text, since NaN differs from itself and True equals 1.
    ignored = {"version": 0, "edited": False}
    return encoding.canonical(one | ignored) == encoding.canonical(other | ignored)
