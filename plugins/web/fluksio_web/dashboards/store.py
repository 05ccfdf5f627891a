"""The dashboards that an engine has: each a published document, a draft, or both."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import bindparam, delete, select

from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.errors import Conflict, NotFound, listing
from fluksio_core.runs.history import iso
from fluksio_core.store.database import Database, Row
from fluksio_web.storage import dashboards

NAMED = dashboards.c.name == bindparam("name")
ALL = select(dashboards).order_by(dashboards.c.name)
NAMES = select(dashboards.c.name).order_by(dashboards.c.name)
ONE = select(dashboards).where(NAMED)
LOCKED = ONE.with_for_update()
DELETE = delete(dashboards).where(NAMED)


@dataclass
class Dashboard:
    """A version is never used twice, so a stale editor cannot match a later draft by chance."""

    name: str
    published: Json | None
    draft: Json | None
    updated_at: float

    @classmethod
    def read(cls, row: Row) -> "Dashboard":
        stored = {key: json.loads(row[key] or "null") for key in ("published", "draft")}
        return cls(**row | stored)

    def row(self) -> Row:
        documents = {"published": self.published, "draft": self.draft}
        stored = {key: document and encoding.dump(document) for key, document in documents.items()}
        return {"name": self.name, "updated_at": self.updated_at, **stored}

    @property
    def working(self) -> Json:
        return self.draft or self.published or {}

    def expect(self, version: int | None, seen_at: str | None) -> None:
        """`seen_at` tells it from an earlier one of its name, whose versions were the same."""
        if self.working and version not in (None, self.working["version"]):
            raise Conflict(
                f"Dashboard '{self.name}' is at version {self.working['version']}, not {version}: "
                "it has changed since you read it. Read its draft again (`?draft=true`) and "
                "repeat your change."
            )
        if self.working and seen_at not in (None, iso(self.updated_at)):
            raise Conflict(f"Dashboard '{self.name}' has changed since you read it.")

    def propose(self, document: Json, *, edited: bool) -> None:
        """Make a document the working copy. One that equals the published one is no draft."""
        if _content(document) == _content(self.working):
            return
        version = {"version": self.working.get("version", 0) + 1}
        if self.published and _content(document) == _content(self.published):
            self.published, self.draft = self.published | version, None
        else:
            self.draft = document | version | {"edited": edited}

    def publish(self) -> None:
        self.published, self.draft = self.working, None


def _content(document: Json) -> str:
    return encoding.canonical(document | {"version": 0, "edited": False})


class Dashboards:
    """Documents come in as `load_dashboard` gives them."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Dashboard]:
        return [Dashboard.read(row) for row in self._database.all(ALL)]

    def get(self, name: str) -> Dashboard:
        if row := self._database.one(ONE, name=name):
            return Dashboard.read(row)
        raise self._missing(name)

    def create(self, document: Json) -> Dashboard:
        with self._changing(document["name"], create=True) as dashboard:
            if dashboard.working:
                raise Conflict(
                    f"There is a dashboard '{dashboard.name}'. Edit it, or choose another name."
                )
            dashboard.propose(document, edited=True)
            dashboard.publish()
        return dashboard

    def save(self, document: Json, seen_at: str | None = None) -> Dashboard:
        with self._changing(document["name"], create=True) as dashboard:
            dashboard.expect(document["version"], seen_at)
            dashboard.propose(document, edited=True)
        return dashboard

    def regenerate(self, document: Json, *, force: bool) -> Dashboard:
        """Publish a generated document, in place of nothing but another such."""
        with self._changing(document["name"], create=True) as dashboard:
            edits = [d for d in (dashboard.published, dashboard.draft) if d and d["edited"]]
            if not force and any(_content(edit) != _content(document) for edit in edits):
                raise Conflict(
                    f"Dashboard '{dashboard.name}' was edited, and building it again would "
                    'overwrite that. Send {"force": true} to do so, or delete it first.'
                )
            dashboard.propose(document, edited=False)
            dashboard.published, dashboard.draft = dashboard.working | {"edited": False}, None
        return dashboard

    def publish(self, name: str, version: int | None, seen_at: str | None = None) -> Dashboard:
        with self._changing(name) as dashboard:
            dashboard.expect(version, seen_at)
            dashboard.publish()
        return dashboard

    def discard_draft(
        self, name: str, version: int | None, seen_at: str | None = None
    ) -> Dashboard:
        with self._changing(name) as dashboard:
            dashboard.expect(version, seen_at)
            if dashboard.published is None:
                raise Conflict(f"Dashboard '{name}' is only a draft. Delete it to be rid of it.")
            dashboard.propose(dashboard.published, edited=True)
        return dashboard

    def delete(self, name: str) -> None:
        with self._database.write() as tx:
            deleted = tx.run(DELETE, name=name)
        if not deleted:
            raise self._missing(name)

    @contextmanager
    def _changing(self, name: str, *, create: bool = False) -> Iterator[Dashboard]:
        with self._database.write() as tx:
            if create:
                tx.upsert(dashboards, [Dashboard(name, None, None, 0).row()], overwrite=False)
            if row := tx.one(LOCKED, name=name):
                dashboard = Dashboard.read(row)
                yield dashboard
                if dashboard.row() != row:
                    dashboard.updated_at = time.time()
                    tx.upsert(dashboards, [dashboard.row()])
                return
        raise self._missing(name)

    def _missing(self, name: str) -> NotFound:
        known = listing(row["name"] for row in self._database.all(NAMES))
        return NotFound(f"There is no dashboard '{name}'. Known dashboards: {known}.")
