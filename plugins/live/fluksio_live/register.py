"""Which flows are live, whether they are to be active, and which process hosts each."""

import json
import socket
import time
from dataclasses import dataclass

from sqlalchemy import Double, bindparam, delete, select, update

from fluksio_core.engine import Engine
from fluksio_core.errors import NotFound
from fluksio_core.flows.entry import same_flow
from fluksio_core.store.database import Now, Row
from fluksio_core.store.tables import flows
from fluksio_live.tables import live_flows
from fluksio_live.wiring import Wiring, wiring_of

THIS = live_flows.c.name == bindparam("flow")
OURS = THIS & (live_flows.c.owner == bindparam("process"))
LEASED = live_flows.c.lease_until > Now()
PUBLISHED = select(
    *flows.c["name", "published", "updated_at"],
    *live_flows.c["enabled", "since", "owner", "place", "hosted_since"],
    LEASED.label("leased"),
)
PUBLISHED = PUBLISHED.outerjoin(live_flows, live_flows.c.name == flows.c.name)
PUBLISHED = PUBLISHED.where(flows.c.published.is_not(None))
ONE = PUBLISHED.where(flows.c.name == bindparam("flow"))
ROW = select(*live_flows.c["enabled", "since", "hosted_since", "seen"], LEASED.label("leased"))
ROW = ROW.where(THIS)
RESTART = update(live_flows).where(THIS).values(since=bindparam("now"))
# What other flows sent while it was off is not made up for.
SWITCH = RESTART.where(live_flows.c.enabled != bindparam("on"))
SWITCH = SWITCH.values(enabled=bindparam("on"), seen="{}")
UNSEE = update(live_flows).where(THIS).values(seen="{}")
RENEW = update(live_flows).values(lease_until=Now() + bindparam("lease", type_=Double))
FREE = live_flows.c.owner.is_(None) | ~LEASED | (live_flows.c.owner == bindparam("dead"))
CLAIM = RENEW.where(THIS, FREE).returning(live_flows.c.name)
CLAIM = CLAIM.values(owner=bindparam("process"), place=bindparam("here"), hosted_since=None)
CONFIRM = RENEW.where(OURS).values(hosted_since=bindparam("acted_on")).returning(live_flows.c.name)
RELEASE = update(live_flows).where(OURS).values(owner=None, lease_until=None, hosted_since=None)
FORGET = delete(live_flows).where(THIS)


@dataclass(frozen=True)
class Standing:
    """A published live flow."""

    wiring: Wiring
    enabled: bool
    since: float
    row: Row

    @property
    def active(self) -> bool:
        return bool(self.enabled and self.row["leased"] and self.row["hosted_since"] == self.since)

    def goes_on_as(self, later: "Standing | None") -> bool:
        if not (later and later.enabled and later.since == self.since):
            return False
        one, other = self.wiring.flow, later.wiring.flow
        # An edit that is undone gives the published flow a new version, and nothing else.
        return one.digest == other.digest or same_flow(one.document, other.document)


class Register:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._database = engine, engine.database
        self._place = f"{socket.gethostname()}:{engine.settings.home}"
        self._ours = {"process": engine.presence.id, "lease": engine.settings.lease}
        self._batch: set[str] = set()

    def all(self) -> list[Standing]:
        rows = self._database.all(PUBLISHED)
        self._batch &= {row["published"] for row in rows}
        return list(filter(None, map(self._read, rows)))

    def find(self, name: str) -> Standing | None:
        row = self._database.one(ONE, flow=name)
        return self._read(row) if row else None

    def get(self, name: str) -> Standing:
        if standing := self.find(name):
            return standing
        published = self._engine.catalog.get(name).published
        why = "is a batch flow, which is only ever run" if published else "is not published yet"
        raise NotFound(f"Flow '{name}' {why}. Publish it with the mode `live` to activate it.")

    def _read(self, row: Row) -> Standing | None:
        if row["published"] in self._batch:
            return None
        flow = self._engine.catalog.by_digest(row["published"])
        if flow.mode != "live":
            self._batch.add(flow.digest)
            return None
        enabled = row["enabled"] is None or bool(row["enabled"])
        return Standing(wiring_of(flow), enabled, row["since"] or row["updated_at"], row)

    def _enter(self, standing: Standing) -> None:
        if standing.row["since"] is None:
            row = dict.fromkeys(live_flows.c.keys()) | {"name": standing.row["name"], "seen": "{}"}
            with self._database.write() as tx:
                given = {"enabled": True, "since": standing.since}
                tx.upsert(live_flows, [row | given], overwrite=False)

    def restart(self, standing: Standing, *, enabled: bool | None = None) -> None:
        """Have its host begin anew; with `enabled`, only if that is a change."""
        self._enter(standing)
        statement = RESTART if enabled is None else SWITCH
        with self._database.write() as tx:
            tx.run(statement, flow=standing.row["name"], now=time.time(), on=enabled)

    def retire(self, name: str) -> None:
        """The flow is not live any more. Should it be so again, it begins from then."""
        if self.seen(name):
            with self._database.write() as tx:
                tx.run(UNSEE, flow=name)

    def forget(self, name: str) -> None:
        with self._database.write() as tx:
            tx.run(FORGET, flow=name)

    def is_hosted(self, name: str) -> bool:
        row = self._database.one(ROW, flow=name)
        return bool(row and row["leased"])

    def seen(self, name: str) -> dict[str, float]:
        row = self._database.one(ROW, flow=name)
        return dict(json.loads(row["seen"])) if row else {}

    def needs_host(self, standing: Standing) -> bool:
        return standing.enabled and (not standing.row["leased"] or bool(self._dead(standing.row)))

    def _dead(self, row: Row) -> str | None:
        """The owner, if it is known to be gone without waiting for its lease."""
        owner: str | None = row["owner"]
        ours = owner == self._engine.presence.id  # its end could not be recorded
        near = row["place"] == self._place
        return (
            owner if owner and (ours or (near and not self._engine.presence.sees(owner))) else None
        )

    def claim(self, name: str) -> bool:
        """For a process that does not host the flow yet."""
        standing = self.find(name)
        if not standing or not self.needs_host(standing):
            return False
        self._enter(standing)
        given = {"flow": name, "here": self._place, "dead": self._dead(standing.row)}
        return bool(self._database.change(CLAIM, **given, **self._ours))

    def confirm(self, name: str, acted_on: float | None) -> bool:
        """Renew the lease, unless the flow has another host by now."""
        return bool(self._database.change(CONFIRM, flow=name, acted_on=acted_on, **self._ours))

    def release(self, name: str) -> None:
        with self._database.write() as tx:
            tx.run(RELEASE, flow=name, **self._ours)
