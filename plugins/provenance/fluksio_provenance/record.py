"""Gathers what is known of one run: its code, and what each of its nodes ran on and read."""

import json
import posixpath
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlalchemy import bindparam, select

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.errors import Conflict, listing
from fluksio_core.runs.history import PENDING
from fluksio_core.store.database import Row
from fluksio_core.store.tables import run_nodes
from fluksio_provenance.tables import environments, observations

NODES = select(*run_nodes.c["node", "status", "worker", "cache_key", "cached_from", "notes"])
NODES = NODES.add_columns(run_nodes.c.artifacts).where(run_nodes.c.run_id == bindparam("run"))
NODES = NODES.order_by(run_nodes.c.position)
OBSERVED = select(observations).where(observations.c.run_id == bindparam("run"))
ENVIRONMENT = select(environments.c.body).where(environments.c.digest == bindparam("digest"))


@dataclass(frozen=True)
class Execution:
    """What a node's outputs came from. None stands for what is not known."""

    run_id: str
    """An earlier run, if the node was cached."""
    worker: str = ""
    environment: Json | None = None
    dependencies: list[Any] | None = None
    deleted: bool = False


def _source_of(restored: Row, earlier: list[Row]) -> Row | None:
    """The cache goes by key, whatever the node was called; a resumed run goes by name."""
    executed = [node for node in earlier if node["status"] == "ok"]
    by_key = [node for node in executed if node["cache_key"] == restored["cache_key"] != ""]
    by_name = [node for node in executed if node["node"] == restored["node"]]
    return next(iter(by_key or by_name), None)


class Record:
    def __init__(self, engine: Engine, run_id: str) -> None:
        self.engine, self.row = engine, engine.history.row(run_id)
        self.id: str = self.row["id"]
        self.flow = engine.catalog.by_digest(self.row["flow_digest"])
        self.nodes = engine.database.all(NODES, run=self.id)
        self._kind = engine.code_kind(self.flow)
        self._environments: dict[str, Json | None] = {"": None}
        self._runs: dict[str, tuple[list[Row], Json]] = {}

    @cached_property
    def snapshot(self) -> str | None:
        """The project as the run froze it: empty if it has none, and None if that is not known."""
        if self.row["started_at"] is None:
            return None
        if self.flow.origin is None or "python" not in self.flow.kinds:
            return ""
        noted = (json.loads(node["notes"]).get("code_digest") for node in self.nodes)
        digest = next(filter(None, noted), self.row["code_digest"])
        return self._kind.snapshot(self.flow, digest) if self._kind and digest else None

    @property
    def code_problem(self) -> str:
        if self.snapshot is not None:
            return ""
        if self.row["started_at"] is None or not self.row["code_digest"]:
            when = "has not yet" if self.row["status"] in PENDING else "ended before it"
            return f"Run {self.id} {when} read its code, so it has none."
        return f"The engine does not have the code that run {self.id} executed."

    def require_code(self) -> str:
        if self.snapshot is None:
            raise Conflict(f"{self.code_problem} `fluksio retry` runs the code of today.")
        return self.snapshot

    def read(self, digest: str) -> bytes:
        if self._kind is None:
            raise Conflict("No plugin of this engine reads Python code. Enable `node_python`.")
        return self._kind.read(digest)

    @cached_property
    def files(self) -> dict[str, str]:
        """Digests by path, relative to the project."""
        return dict(json.loads(self.read(self.snapshot))) if self.snapshot else {}

    @property
    def sealed(self) -> bool:
        return "sealed" in (self.flow.origin or ())

    @property
    def root(self) -> str:
        return posixpath.join("/", self.flow.origin["root"]) if self.flow.origin else ""

    @cached_property
    def executions(self) -> dict[str, Execution]:
        """By node id. A node that never started has none."""
        return {
            node["node"].partition(".")[2]: self._execution(node)
            for node in self.nodes
            if node["worker"]
        }

    def _execution(self, node: Row) -> Execution:
        run_id = node["cached_from"] or self.id
        nodes, dependencies = self._run(run_id)
        if node["cached_from"]:
            source = _source_of(node, nodes)
            if source is None:
                return Execution(run_id, deleted=True)
            node = source
        environment = self._environment(json.loads(node["notes"]).get("environment", ""))
        return Execution(run_id, node["worker"], environment, dependencies.get(node["node"]))

    def _run(self, run_id: str) -> tuple[list[Row], Json]:
        if run_id not in self._runs:
            database = self.engine.database
            own = database.all(OBSERVED, run=run_id)
            found = {row["node"]: json.loads(row["dependencies"]) for row in own}
            found |= self.engine.hook.run_dependencies(engine=self.engine, run_id=run_id) or {}
            nodes = self.nodes if run_id == self.id else database.all(NODES, run=run_id)
            self._runs[run_id] = nodes, found
        return self._runs[run_id]

    def _environment(self, digest: str) -> Json | None:
        if digest not in self._environments:
            row = self.engine.database.one(ENVIRONMENT, digest=digest)
            self._environments[digest] = row and json.loads(row["body"])
        return self._environments[digest]

    def environments(self) -> list[Json]:
        """Each one that a node ran on, with the ids of those nodes."""
        found: dict[int, Json] = {}
        for node, execution in self.executions.items():
            if environment := execution.environment:
                found.setdefault(id(environment), environment | {"nodes": []})["nodes"].append(node)
        return list(found.values())

    def dependencies(self, *kinds: str) -> list[Any]:
        every = (execution.dependencies or () for execution in self.executions.values())
        return [dependency for some in every for dependency in some if dependency[0] in kinds]

    def strayed(self) -> list[str]:
        """Files of the stored code that were read from the disk, where they had other content."""
        return sorted(
            {
                name
                for _, name, state in self.dependencies("file")
                if name in self.files and isinstance(state, list)
                if state[2] not in (None, self.files[name])
            }
        )

    def resumed(self) -> Json:
        """By id, the note of each node that went on from another run's checkpoint."""
        notes = {node["node"].partition(".")[2]: json.loads(node["notes"]) for node in self.nodes}
        return {node: note["resumed"] for node, note in notes.items() if "resumed" in note}

    def gaps(self) -> list[str]:
        """What is not known, as sentences."""
        gaps = [self.code_problem] if self.code_problem else []
        if self.row["status"] in PENDING:
            return [*gaps, f"Run {self.id} is still {self.row['status']}."]
        found = self.executions.items()
        of = f"In run {self.id},"
        if nodes := [node for node, e in found if e.deleted]:
            gaps.append(
                f"{of} {listing(nodes, 5)} came from the cache of a run that was deleted, so the "
                "packages and data behind that are not known."
            )
        if nodes := [node for node, e in found if e.environment is None and not e.deleted]:
            gaps.append(f"{of} the packages were not recorded for {listing(nodes, 5)}.")
        if nodes := [node for node, e in found if e.dependencies is None and not e.deleted]:
            gaps.append(f"{of} the files that were read were not recorded for {listing(nodes, 5)}.")
        if resumed := self.resumed():
            gaps.append(
                f"{of} {listing(resumed, 5)} went on from a checkpoint. The code, packages and "
                "data up to there are an earlier run's, and a reproduction starts from the "
                "beginning."
            )
        if nodes := [node for node, note in resumed.items() if "doubt" in note]:
            gaps.append(f"{of} {listing(nodes, 5)} may have lost or doubled a point in resuming.")
        if names := self.strayed():
            gaps.append(
                f"{of} {listing(names, 5)} was not the stored code in the working tree. The "
                "code opens or names it, so a node or another program may have read it there."
            )
        return gaps
