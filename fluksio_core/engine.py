"""The engine: opens the store, loads the plugins, and holds the parts together."""

import logging
import os
import time
from collections.abc import Iterable
from typing import Any, Self, cast

from fluksio_core.artifacts import Artifacts
from fluksio_core.errors import Invalid
from fluksio_core.executor.executor import Executor
from fluksio_core.executor.presence import Presence
from fluksio_core.fleet import Fleet
from fluksio_core.flows.catalog import Catalog
from fluksio_core.flows.checker import Checker, require_kind
from fluksio_core.flows.model import Flow
from fluksio_core.interfaces import CodeKind, NodeKind, Tables, Transport
from fluksio_core.plugins import blaming, gather, load_plugins
from fluksio_core.runs.control import Control
from fluksio_core.runs.history import History
from fluksio_core.runs.metrics import Metrics
from fluksio_core.runs.submissions import Submissions
from fluksio_core.secrets import Secrets
from fluksio_core.settings import Settings
from fluksio_core.store.database import Database, Row
from fluksio_core.store.migrate import migrate
from fluksio_core.store.tables import CORE_TABLES
from fluksio_core.transport import EVENTS, FINISHES, InProcessTransport

log = logging.getLogger(__name__)
DATABASE_FILE = "fluksio.sqlite"
KEY_FILE = "secret.key"


class Engine:
    """Use it as a context manager, or call `start` and `stop`."""

    def __init__(self, settings: Settings, plugins: Iterable[object] = ()) -> None:
        self.settings = settings
        self.plugins = load_plugins(settings.disabled, plugins)
        self.hook = self.plugins.hook
        self.closed = False
        with blaming(self.plugins):
            self._open(settings)

    def _open(self, settings: Settings) -> None:
        settings.create_home()
        process = os.urandom(8).hex()
        self.database = Database(
            settings.database, settings.home / DATABASE_FILE, process, settings.lease
        )
        self.tables: list[Tables] = [CORE_TABLES, *self.hook.tables()]
        migrate(self.database, self.tables)
        transport: Transport | None = self.hook.transport(settings=settings)
        if settings.broker and not transport:
            raise Invalid("A broker needs a plugin for the transport. Enable `transport_redis`.")
        self.transport = transport or InProcessTransport()
        self.presence = Presence(settings.home / "processes", process)
        self.scratch = self.presence.folder
        self.artifacts = Artifacts(self)
        self.secrets = Secrets(self.database, settings.home / KEY_FILE)
        self.catalog = Catalog(self.database)
        self.catalog.on_published = lambda name: self.hook.flow_changed(name=name)
        self.checker = Checker(self)
        self.history = History(self.database)
        self.metrics = Metrics(self.database)
        self.submissions = Submissions(self)
        self.control = Control(self)
        self.executor = Executor(self)
        self.fleet = Fleet(self)
        self.kinds: dict[str, NodeKind] = gather(
            self.hook.node_kinds, "node type", require_kind, engine=self
        )
        self._heard = bool(self.hook.run_event.get_hookimpls())

    def start(self) -> None:
        try:
            self.fleet.join()
            with blaming(self.plugins):
                self.hook.engine_started(engine=self)
            self.executor.start()
        except BaseException:
            self.stop()
            raise

    def drain(self) -> None:
        """Execute no more. Runs that are submitted from now on stay queued."""
        if not self.closed:
            self.executor.stop(self.settings.drain)
            self.closed = True

    def stop(self) -> None:
        self.drain()
        self.hook.engine_stopped(engine=self)
        self.fleet.leave()
        self.close()

    def close(self) -> None:
        """Enough for an engine that was never started."""
        self.transport.close()
        self.database.close()
        self.presence.close()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def code_kind(self, flow: Flow) -> CodeKind | None:
        """The kind that keeps the code of a flow's runs."""
        kinds = (self.kinds.get(name) for name in flow.kinds)
        return next((cast(CodeKind, kind) for kind in kinds if hasattr(kind, "snapshot")), None)

    def announce(self, kind: str, **details: Any) -> None:
        event = {"type": kind, "ts": time.time(), **details}
        try:
            self.transport.publish(EVENTS, event)
            if kind == "run_finished":
                self.transport.publish(FINISHES, event)
            if self._heard:
                self.hook.run_event(engine=self, event=event)
        except Exception:
            log.exception("A listener failed on the event %s", kind)

    def announce_end(self, run: Row, status: str) -> None:
        self.announce(
            "run_finished", flow=run["flow"], run=run["id"], status=status, group=run["group_id"]
        )
