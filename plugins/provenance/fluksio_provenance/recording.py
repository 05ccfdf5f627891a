"""Notes, as a node executes, what the run's other records do not say about it."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, cast
from weakref import WeakKeyDictionary

from sqlalchemy import bindparam, select

from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.errors import MachineGone, Unavailable
from fluksio_core.interfaces import CodeSession, Machine, Placement
from fluksio_core.runs.calls import NodeCall
from fluksio_core.store.database import Database
from fluksio_core.store.tables import run_nodes
from fluksio_provenance import installed
from fluksio_provenance.states import digest_of, stamp_of
from fluksio_provenance.tables import environments, observations, reproductions

MOST_BYTES_HASHED = 16 << 20
MOST_OBSERVED = 5000
LONGEST_ENVIRONMENT = 1 << 20
ORIGINAL_NOTES = select(run_nodes.c.notes).where(
    reproductions.c.run_id == bindparam("run"),
    run_nodes.c.run_id == reproductions.c.original,
    run_nodes.c.node == bindparam("node"),
)


class Recording:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._stored: set[str] = set()
        self._last_on: dict[str, str] = {}
        """Each worker's latest environment, which it then need not send again."""
        self._machines: WeakKeyDictionary[NodeCall, Machine] = WeakKeyDictionary()

    def begin(self, call: NodeCall, placement: Placement) -> None:
        if "sealed" in (call.run.flow.origin or ()):
            call.reusable = False  # files are hidden from it that any other run would find
        if call.run.cause == "reproduce":
            self._repeat_threads(call)
        if placement.machine is None:
            call.notes["environment"] = self._keep(*installed.describe())
        else:
            self._machines[call] = placement.machine
            call.handed["installed"] = self._last_on.get(placement.worker, "")

    def _repeat_threads(self, call: NodeCall) -> None:
        """How many threads add up a sum shows in its last digits."""
        row = self._database.one(ORIGINAL_NOTES, run=call.run.id, node=call.node.name)
        if threads := row and json.loads(row["notes"]).get("threads"):
            call.notes["threads"] = threads

    def finish(self, call: NodeCall) -> None:
        session = call.run.sessions[call.node.type]
        if len(call.run.sessions) > 1 and hasattr(session, "code"):
            call.notes["code_digest"] = session.code_digest  # the run's may cover several kinds
        if "installed" in call.handed:
            self._note_worker(call, call.reports.get("installed"))
        report = call.reports.get("observing")
        if report and (call.status != "ok" or not call.cache_key):
            # A node's result does not hang on this, nor on a worker's report making sense.
            with suppress(MachineGone, LookupError, TypeError, ValueError, AttributeError):
                self._note_files(call, cast(CodeSession, session), report)

    def _keep(self, digest: str, text: str) -> str:
        if digest not in self._stored:
            with suppress(Unavailable):  # the next node tries again
                with self._database.write() as tx:
                    tx.upsert(environments, [{"digest": digest, "body": text}], overwrite=False)
                self._stored.add(digest)
        return digest

    def _note_worker(self, call: NodeCall, text: Any) -> None:
        if text == "" and call.handed["installed"]:
            call.notes["environment"] = call.handed["installed"]
        elif _is_environment(text):
            digest = self._keep(hashlib.sha256(text.encode()).hexdigest(), text)
            call.notes["environment"] = digest
            if digest in self._stored:
                self._last_on[call.worker] = digest

    def _note_files(self, call: NodeCall, session: CodeSession, report: Json) -> None:
        code, machine = session.code(call.node), self._machines.get(call)
        folder = code.place(machine)["folder"]
        found = [
            [kind, name.removeprefix(f"{folder}/"), state]
            for kind, name, state in _files(report["seen"], here=machine is None)
        ]
        modules = ((os.path.relpath(path, folder), digest) for path, digest in report["modules"])
        found += [["module", n, digest] for n, digest in modules if code.files.get(n) != digest]
        if len(found) <= MOST_OBSERVED:
            row = {"run_id": call.run.id, "node": call.node.name}
            call.run.recorder.put(observations, row | {"dependencies": encoding.dump(found)})


def _files(seen: list[Any], *, here: bool) -> Iterator[tuple[str, str, Any]]:
    """What was read as it was then, and what was written as it is now."""
    budget = MOST_BYTES_HASHED if here else 0
    for kind, path, stamp in seen:
        if kind == "list":
            yield "listing", path, encoding.digest(stamp)
        elif kind == "variable" and here and path:
            yield "variable", path, encoding.digest(os.environ.get(path))
        elif kind == "named" and stamp == "folder":
            yield "tree", path, {"digest": None, "stamps": None}
        elif kind == "write":
            stamp = stamp_of(path) if here else None
        if kind in ("read", "named", "write") and isinstance(stamp, list):
            size, digest = int(stamp[0]), None
            if here and size <= budget:
                budget, digest = budget - size, digest_of(path, *stamp)
            yield "output" if kind == "write" else "file", path, [size, stamp, digest]


def _is_environment(text: Any) -> bool:
    if not (isinstance(text, str) and text.isascii() and len(text) <= LONGEST_ENVIRONMENT):
        return False
    try:
        body = json.loads(text)
        values = [body["python"], body["platform"], *body["packages"].values()]
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
        return False
    return all(isinstance(value, str) for value in values)
