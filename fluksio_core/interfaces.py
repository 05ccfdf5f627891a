"""The typed things that hooks take and return. Plugins meet through these alone."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Protocol

from fluksio_core.encoding import Json

if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace

    from sqlalchemy import MetaData

    from fluksio_core.flows.model import Flow, Issue, Node
    from fluksio_core.runs.calls import ActiveRun, NodeCall


class NodeKind(Protocol):
    """A value of a node's `type`.

    It may also have `settings`, a marshmallow schema: nodes are checked against it, and the canvas
    makes a form of it. Viewers never see a field with `metadata={"secret": True}`.
    With `live_only = True` a batch flow that has such a node is refused.
    """

    name: str
    title: str
    description: str
    has_source: bool

    def check(self, flow: Flow, node: Node) -> Iterable[Issue]:
        """What is known to be wrong with a node. The answer must depend on the document alone."""

    def open(self, run: ActiveRun) -> NodeSession:
        """Begin a run that has nodes of this kind. This is the moment to freeze their code."""


class CodeKind(NodeKind, Protocol):
    """A kind that keeps the code which its runs froze."""

    def snapshot(self, flow: Flow, code_digest: str) -> str | None:
        """The `NodeCode.snapshot` of a session with this digest; None if it is not stored."""

    def read(self, digest: str) -> bytes:
        """A snapshot, a file in one, or a pickle."""


class NodeSession(Protocol):
    """One kind's part in one run. Independent nodes call it from several threads at once."""

    code_digest: str

    def execute(self, call: NodeCall, placement: Placement) -> Json:
        """Return the node's outputs by port, or raise `NodeFailed`. End soon on `call.stopped`."""

    def close(self) -> None:
        """End everything that the run started."""


class SourceSession(NodeSession, Protocol):
    """A session whose nodes also speak unasked, while their flow is live."""

    def listen(self, node: Node, outlet: Outlet) -> None:
        """Called once for each node as the flow is activated. Stop listening in `close`."""


class Outlet(Protocol):
    """How a live node speaks unasked. Any thread may use it."""

    since: float
    """When the flow was published or started."""

    def send(self, values: Json) -> None:
        """Publish values by port. One that does not fit its port fails the node."""

    def report(self, problem: str) -> None:
        """Show the node as failing; with "", as well again."""


class CodeSession(NodeSession, Protocol):
    """A session whose nodes are Python code and nothing else. Only those are ever restored."""

    def code(self, node: Node) -> NodeCode: ...


@dataclass(frozen=True, eq=False)
class NodeCode:
    """A node's Python code as a run froze it. While the code stays the same, so does the object."""

    source: str
    pickle: str | None
    """The digest of a pickled function, which then stands in for the source."""
    project: str
    """The project's folder where it was declared."""
    snapshot: str
    """The digest of `files` as JSON; empty for a flow with no project."""
    files: dict[str, str]
    """Digests by path, relative to the project."""
    import_path: list[str]
    read: Callable[[str], bytes]
    """The content for any digest of code, also from an earlier run."""
    place: Callable[[Machine | None], Json]
    """The node's working directory (`folder`) and the data folder (`home`) on a machine."""


@dataclass(frozen=True)
class Restored:
    """An earlier execution, standing in for a new one."""

    run_id: str
    outputs: Json
    saved: Sequence[Json] = ()
    """References to the artifacts that it saved."""
    series: Sequence[Json] = ()
    """Its series as `Recorder.series_of` gave them. The points stay with the earlier run."""


@dataclass(frozen=True)
class Placement:
    """Where and how a node executes."""

    worker: str = "local"
    machine: Machine | None = None
    """None for this one."""
    uses_engine_cpus: bool = True
    """Whether the run counts against `max_runs` meanwhile."""
    environment: dict[str, str] = field(default_factory=dict)
    """Variables for the node. A node that is given any has a process of its own."""
    release: Callable[[], None] = lambda: None


HERE = Placement()


class RunnerHandle(Protocol):
    """A runner process, here or elsewhere. `runner.Runner` is the local one."""

    def send(self, frame: Json) -> None: ...

    def receive(self) -> list[Json]: ...

    def alive(self) -> bool: ...

    def stop(self, grace: float) -> None: ...

    def close(self) -> None: ...


class TemplateHandle(Protocol):
    """A process that forks runners, here or elsewhere. `runner.Template` is the local one."""

    def prepare(self, frame: Json) -> None: ...

    def fork(self) -> RunnerHandle: ...

    def retire(self) -> None: ...

    def ended(self) -> bool: ...

    def end(self) -> None: ...


class Machine(Protocol):
    """Another machine that starts runners. Once it is `gone`, starting raises `MachineGone`."""

    id: str
    """Never used again, even by the same machine."""
    name: str
    folder: str
    scratch: str
    gone: bool

    def start_template(self, setup: Json) -> TemplateHandle: ...

    def put_files(self, files: dict[str, str], read: Callable[[str], bytes]) -> None:
        """Have files, given as digests by path, in place there. Only what it lacks is read."""

    def transfer(self, request: Json, digest: str) -> Json:
        """The frame that lets a runner's `save` or `load` of one artifact go ahead."""

    def remove(self, path: str) -> None: ...

    def drop(self, reason: str) -> None:
        """Disconnect it."""


class ArtifactStore(Protocol):
    """Bytes by digest (`sha256:<hex>`). A digest holds its whole content or nothing."""

    def add(self, path: Path, digest: str) -> None:
        """Take over a local file whose digest is known. The file is gone afterwards."""

    def size(self, digest: str) -> int | None:
        """The size in bytes, or None if the store lacks the digest."""

    def digests(self) -> list[str]: ...

    def open(self, digest: str) -> BinaryIO:
        """A seekable reader."""

    def copy_to(self, digest: str, path: Path) -> None:
        """Write a local copy that shares nothing with the stored one."""


@dataclass(frozen=True)
class Blob:
    digest: str
    size: int
    written_at: float
    """When the store took it. That is all that keeps `gc` from a blob that was just saved."""


class CollectableStore(ArtifactStore, Protocol):
    """A store in which `gc` can free space."""

    def blobs(self) -> Iterable[Blob]: ...

    def delete(self, digests: Sequence[str]) -> None:
        """Remove them for good. One that is gone already is no error."""


class Transport(Protocol):
    """Carries events and cancels between the parts of an engine. Delivery is best effort."""

    def publish(self, topic: str, message: Json) -> None:
        """Never blocks. A message is JSON, but for bytes under its key `data`."""

    def subscribe(self, topic: str, receive: Callable[[Json], None]) -> Callable[[], None]:
        """Return a function that unsubscribes. `receive` must not block or change the message."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Tables:
    """Tables with a history of their own."""

    name: str
    metadata: MetaData
    migrations: Path
    """A folder of Alembic revision files."""
    head: str
    """The revision that `metadata` describes."""


@dataclass(frozen=True)
class Verb:
    """A command: `fluksio <name>`."""

    name: str
    help: str
    add_arguments: Callable[[ArgumentParser], Any]
    run: Callable[[Namespace], int]
