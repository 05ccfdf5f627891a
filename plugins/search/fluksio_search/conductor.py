"""Drives the running searches: adds trials, prunes, and ends them. The tables are the truth."""

from __future__ import annotations

import logging
import math
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from sqlalchemy import select

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.errors import FluksioError, Unavailable
from fluksio_core.store.database import Row
from fluksio_core.transport import FINISHES
from fluksio_search.pinning import is_pinned, pinned_flow
from fluksio_search.searches import ONE, RUNNING, STARTED, Overtaken, Searches, plan_of
from fluksio_search.tables import searches
from fluksio_search.trials import Trial

if TYPE_CHECKING:
    from fluksio_search.pruning import Pruner

log = logging.getLogger(__name__)
UNDER_WAY = select(searches.c.id).where(RUNNING)
RECHECK = 2.0  # the transport may lose an event, and none tells of a deleted run
WATCH = 0.05
SHARE_OF_TIME = 0.05  # the most that watching curves may take
GIVE_UP_AFTER = 20
FRUITLESS = ("error", "no_value")


@dataclass
class Followed:
    due: float = 0.0
    """When to read its trials again."""
    watch_at: float = math.inf
    """When to look at their curves again."""
    known: list[Trial] = field(default_factory=list)
    pruner: Pruner | None = None


class Conductor:
    def __init__(self, engine: Engine, searches: Searches) -> None:
        self._engine, self._searches = engine, searches
        self._followed: dict[str, Followed] = {}
        self._wake, self._closed = threading.Event(), False
        self._thread = threading.Thread(target=self._work, name="searches", daemon=True)
        if engine.settings.executes != "none":
            engine.transport.subscribe(STARTED, self._hear_start)
            engine.transport.subscribe(FINISHES, self._hear_end)
            self._thread.start()

    def close(self) -> None:
        self._closed = True
        self._wake.set()
        if self._thread.is_alive():
            self._thread.join(10)

    def _hear_start(self, message: Json) -> None:
        self._followed.setdefault(message["search"], Followed())
        self._wake.set()

    def _hear_end(self, event: Json) -> None:
        if followed := self._followed.get(event["group"]):
            followed.due = 0
            self._wake.set()

    def _work(self) -> None:
        look_at = 0.0
        while not (self._closed or self._engine.closed):
            self._wake.clear()
            try:
                if self._engine.settings.executes == "all" and time.monotonic() >= look_at:
                    look_at = time.monotonic() + RECHECK
                    for row in self._engine.database.all(UNDER_WAY):
                        self._followed.setdefault(row["id"], Followed())
                for search_id, followed in self._followed.copy().items():
                    self._take_turn(search_id, followed)
            except Unavailable as error:
                log.warning("%s", error)
                self._wake.wait(RECHECK)
            moments = [min(f.due, f.watch_at) for f in self._followed.copy().values()]
            pause = min(moments, default=math.inf) - time.monotonic()
            self._wake.wait(min(max(pause, WATCH), RECHECK))

    def _take_turn(self, search_id: str, followed: Followed) -> None:
        due, locks = time.monotonic() >= followed.due, self._engine.database.locks
        watching = time.monotonic() >= followed.watch_at
        if not (due or watching) or not locks.try_acquire(f"search {search_id}"):
            return
        try:
            if due:
                followed.due = time.monotonic() + RECHECK
                self._advance(search_id, followed)
            if followed.pruner:
                began = time.monotonic()
                followed.pruner.prune(followed.known)
                followed.watch_at = began + max(WATCH, (time.monotonic() - began) / SHARE_OF_TIME)
        except Unavailable:
            raise
        except FluksioError as error:
            self._searches.end(search_id, "error", f"It could not go on. {error}")
        except Exception as error:
            log.exception("Search %s met a fault in the engine", search_id)
            self._searches.end(search_id, "error", f"The engine failed: {error!r}")
        finally:
            locks.release(f"search {search_id}")

    def _advance(self, search_id: str, followed: Followed) -> None:
        search = self._engine.database.one(ONE, search=search_id)
        if search is None or search["status"] != "running":
            del self._followed[search_id]
            return
        plan = plan_of(search)
        known = followed.known = self._searches.trials.of(search, plan)
        first = known[:GIVE_UP_AFTER]
        hopeless = len(first) == GIVE_UP_AFTER and all(t.status in FRUITLESS for t in first)
        if len(known) < plan.trials and not hopeless:
            with suppress(Overtaken):
                self._fill(search, followed)
        elif not any(trial.pending for trial in known):
            if len(known) == plan.trials:
                self._searches.end(search_id, "ok")
            else:
                reason = f"Its first {GIVE_UP_AFTER} trials gave no value. {first[0].reason}"
                self._searches.end(search_id, "error", reason)
            del self._followed[search_id]
        if plan.prune and not followed.pruner:
            from fluksio_search.pruning import Pruner

            followed.pruner = Pruner(self._engine, search, plan)

    def _fill(self, search: Row, followed: Followed) -> None:
        plan, known, flow = plan_of(search), followed.known, pinned_flow(self._engine, search)
        pinned = is_pinned(flow)
        if not pinned:  # one trial at a time, until one has read the code
            waited = time.time() - search["created_at"]
            followed.due = min(followed.due, time.monotonic() + max(WATCH, waited / 10))
        room = (plan.parallel if pinned else 1) - sum(trial.pending for trial in known)
        for _ in range(min(room, plan.trials - len(known))):
            self._engine.catalog.get(flow.name)  # to delete the flow is to end its search
            if not self._closed:
                known.append(self._searches.add_trial(search, flow, known))
