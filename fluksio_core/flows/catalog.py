"""The flows that an engine has: each a published document, a draft, or both."""

import json
import time
from collections.abc import Callable
from functools import lru_cache

from sqlalchemy import bindparam, delete, select

from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.errors import Conflict, Invalid, NotFound, listing
from fluksio_core.flows.entry import Entry, same_flow
from fluksio_core.flows.model import Flow
from fluksio_core.flows.schema import load_document
from fluksio_core.store.database import Database, Transaction
from fluksio_core.store.tables import documents, flows

NAMED = flows.c.name == bindparam("name")
ALL = select(flows, documents.c.body).outerjoin(documents, flows.c.published == documents.c.digest)
ONE = ALL.where(NAMED)
LOCK = select(flows.c.name).where(NAMED).with_for_update()
PUBLISHED = select(flows.c.published).where(NAMED)
NAMES = select(flows.c.name).order_by(flows.c.name)
DOCUMENT = select(documents.c.body).where(documents.c.digest == bindparam("digest"))
DELETE = delete(flows).where(NAMED)


class Catalog:
    """A change that is given a `revision` is refused unless the working copy still has it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        # Told a flow's name, after the commit, when what is published has changed or is deleted.
        self.on_published: Callable[[str], object] = lambda name: None
        self.by_digest = lru_cache(256)(self._load)

    def entries(self) -> list[Entry]:
        return [Entry.read(row) for row in self._database.all(ALL.order_by(flows.c.name))]

    def get(self, name: str) -> Entry:
        row = self._database.one(ONE, name=name)
        if row is None:
            raise self._missing(name)
        return Entry.read(row)

    def runnable(self, name: str, *, draft: bool) -> Flow:
        """The published flow or the working copy, stored so that a run can refer to it."""
        if draft:
            return self.keep(self.get(name).working)
        row = self._database.one(PUBLISHED, name=name)
        if row is None:
            raise self._missing(name)
        if row["published"] is None:
            raise Invalid(f"Flow '{name}' is not published. Publish it, or run its draft.")
        return self.by_digest(row["published"])

    def keep(self, document: Json) -> Flow:
        """Store a loaded document, so that a run can refer to it."""
        with self._database.write() as tx:
            digest = _keep(tx, document)
        return self.by_digest(digest)

    def save(self, name: str, document: Json, revision: str | None = None) -> Entry:
        """Save a draft. Nodes that come without code keep the code they had."""
        loaded: Json = load_document(name, document) | {"edited": True}

        def change(entry: Entry) -> None:
            entry.expect(loaded["version"])
            before = {node["id"]: node for node in entry.working.get("nodes", [])}
            for node in loaded["nodes"]:
                if node["source"] is not None:
                    node["pickle"] = None
                elif node["id"] in before:
                    node.update({key: before[node["id"]][key] for key in ("source", "pickle")})
            entry.propose(loaded)

        return self._change(name, change, revision, create=True)

    def sync(
        self, document: Json, *, publish: bool, force: bool, dry_run: bool
    ) -> tuple[Entry, bool]:
        """Replace a flow with a loaded document; also return whether that changes it."""
        name, changed = document["name"], False

        def change(entry: Entry) -> None:
            nonlocal changed
            differs = not same_flow(document, entry.working)
            changed = differs or bool(publish and entry.draft)
            if differs and entry.working.get("edited") and not force:
                raise Conflict(
                    f"Flow '{name}' was edited on the engine, and syncing would overwrite that. "
                    "Run `fluksio sync --force` to do so, or give your flow another name."
                )
            entry.propose(document | {"edited": False})
            if publish:
                entry.publish()

        if not dry_run:
            return self._change(name, change, create=True), changed
        row = self._database.one(ONE, name=name)
        entry = Entry.read(row) if row else Entry(name, None, None, 0)
        change(entry)
        return entry, changed

    def set_source(self, name: str, node_id: str, code: str, revision: str | None = None) -> Entry:
        def change(entry: Entry) -> None:
            old = entry.node(node_id)
            if old["source"] != code:
                new: Json = old | {"source": code, "pickle": None, "defaults": {}}
                nodes = [new if node is old else node for node in entry.working["nodes"]]
                # The version stands: scripts save a document, then its sources, then publish it.
                entry.draft = entry.working | {"nodes": nodes, "edited": True}

        return self._change(name, change, revision)

    def publish(self, name: str, version: int | None, revision: str | None = None) -> Entry:
        def change(entry: Entry) -> None:
            entry.expect(version)
            entry.publish()

        return self._change(name, change, revision)

    def discard_draft(self, name: str, revision: str | None = None) -> Entry:
        def change(entry: Entry) -> None:
            if entry.published is None:
                raise Conflict(f"Flow '{name}' is only a draft. Delete the flow to be rid of it.")
            entry.discard()

        return self._change(name, change, revision)

    def delete(self, name: str, revision: str | None = None) -> None:
        with self._database.write() as tx:
            entry = _locked(tx, name, revision)
            tx.run(DELETE, name=name)
        if entry is None:
            raise self._missing(name)
        self.on_published(name)

    def _change(
        self,
        name: str,
        change: Callable[[Entry], None],
        revision: str | None = None,
        *,
        create: bool = False,
    ) -> Entry:
        empty = dict.fromkeys(flows.c.keys()) | {"name": name, "updated_at": time.time()}
        with self._database.write() as tx:
            if create:
                tx.upsert(flows, [empty], overwrite=False)
            if entry := _locked(tx, name, revision):
                published, draft = entry.published, entry.draft
                change(entry)
                entry.drop_empty_draft()
                if entry.published is not published or entry.draft is not draft:
                    digest = entry.published and _keep(tx, entry.published)
                    text = entry.draft and encoding.dump(entry.draft)
                    row = {"published": digest, "draft": text, "discarded": entry.discarded}
                    tx.upsert(flows, [empty | row])
        if entry is None:
            raise self._missing(name)
        if entry.published is not published and not same_flow(
            entry.published or {}, published or {}
        ):
            self.on_published(name)
        return entry

    def _load(self, digest: str) -> Flow:
        row = self._database.one(DOCUMENT, digest=digest)
        if row is None:
            raise NotFound(f"No flow document has the digest '{digest}'. Sync the flow again.")
        return Flow(json.loads(row["body"]), digest)

    def _missing(self, name: str) -> NotFound:
        known = listing(row["name"] for row in self._database.all(NAMES))
        return NotFound(f"There is no flow '{name}'. Sync or save it first. Known flows: {known}.")


def _locked(tx: Transaction, name: str, revision: str | None) -> Entry | None:
    tx.all(LOCK, name=name)
    row = tx.one(ONE, name=name)
    if row is None:
        return None
    entry = Entry.read(row)
    entry.expect_revision(revision)
    return entry


def _keep(tx: Transaction, document: Json) -> str:
    body = encoding.dump(document)
    digest = encoding.digest(body)
    tx.upsert(documents, [{"digest": digest, "body": body}], overwrite=False)
    return digest
