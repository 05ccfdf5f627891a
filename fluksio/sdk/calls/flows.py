"""Flows and their code."""

from __future__ import annotations

from collections.abc import Mapping

from fluksio.errors import ApiError
from fluksio.sdk.calls import Calls, Json

UPLOAD_BATCH = 20 << 20


class FlowCalls(Calls):
    def flows(self) -> list[Json]:
        return self._array("GET", "flows")

    def get_flow(self, name: str) -> Json:
        return self._object("GET", "flows", name)

    def flow_documents(self, name: str) -> Json:
        """The `published` flow and the `draft`, with their sources."""
        return self._object("GET", "flows", name, "documents")

    def put_flow(self, document: Json, *, revision: str = "") -> Json:
        """With the `revision` of `get_flow`, this and the calls below refuse a stale change."""
        if "name" not in document:
            raise ApiError(422, "The flow document has no `name`. Give it one.")
        return self._object("PUT", "flows", document["name"], body=document, revision=revision)

    def publish(self, name: str, version: int | None = None, *, revision: str = "") -> Json:
        body = {"version": version}
        return self._object("POST", "flows", name, "publish", body=body, revision=revision)

    def discard_draft(self, name: str, *, revision: str = "") -> Json:
        return self._object("POST", "flows", name, "discard-draft", revision=revision)

    def delete_flow(self, name: str, *, revision: str = "") -> None:
        self._object("DELETE", "flows", name, revision=revision)

    def get_source(self, flow: str, node: str) -> str:
        return str(self._object("GET", "flows", flow, "nodes", node, "source")["code"])

    def put_source(self, flow: str, node: str, code: str, *, revision: str = "") -> Json:
        path = ("flows", flow, "nodes", node, "source")
        return self._object("PUT", *path, body={"code": code}, revision=revision)

    def sync_flow(self, document: Json, *, unless_live: bool = False, **options: bool) -> Json:
        body = {"document": document, **options}
        path = "flows", document["name"], "sync"
        return self._object("POST", *path, body=body, unless_live=unless_live)

    def put_code(self, contents: Mapping[str, bytes]) -> None:
        """Upload those source files, given by digest, that the engine lacks."""
        from binascii import b2a_base64

        batches: list[list[str]] = []
        room = 0
        missing = self._object("POST", "code", "missing", body={"digests": list(contents)})
        for content in map(contents.__getitem__, missing["digests"]):
            if len(content) >= room:
                batches.append([])
                room = UPLOAD_BATCH
            batches[-1].append(b2a_base64(content, newline=False).decode())
            room -= len(content)
        for batch in batches:
            self._object("POST", "code", body={"contents": batch})
