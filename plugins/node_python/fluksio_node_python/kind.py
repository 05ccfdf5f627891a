"""The `python` kind."""

import hashlib
import json
import warnings
from collections.abc import Iterator
from weakref import WeakKeyDictionary

from fluksio_core.engine import Engine
from fluksio_core.flows.model import Flow, Issue, Node
from fluksio_core.runs.calls import ActiveRun
from fluksio_core.runtime import extension_sources
from fluksio_node_python.code_store import CodeStore
from fluksio_node_python.layout import FrozenCode, recipe
from fluksio_node_python.pool import Pools
from fluksio_node_python.projects import Projects
from fluksio_node_python.session import Session

EXTENSIONS = [
    f"{__package__}.extensions.{name}"
    for name in ("loading", "sealing", "warming", "seeding", "spawning", "readying")
]


class PythonKind:
    name = "python"
    title = "Python"
    description = "Calls the function `process` of its source with its inputs and settings."
    has_source = True

    def __init__(self, engine: Engine) -> None:
        self.code = CodeStore(engine.database, engine.settings.home)
        others = [name for names in engine.hook.runner_extensions() for name in names]
        self.pools = Pools(extension_sources(EXTENSIONS + others), min(engine.settings.max_runs, 4))
        self._projects = Projects(self.code)
        self._frozen: WeakKeyDictionary[Flow, FrozenCode] = WeakKeyDictionary()

    def check(self, flow: Flow, node: Node) -> Iterator[Issue]:
        source = node.document["source"]
        if source is None and not node.document["pickle"]:
            text = f"Node '{node.id}' has no source. Give it one that defines `process`."
            yield Issue("no_source", text, node.id)
        elif source is not None and not node.device:  # a device has its own Python
            try:
                with warnings.catch_warnings(action="ignore"):
                    compile(source.encode(), node.id, "exec", dont_inherit=True)
            except (SyntaxError, RecursionError, MemoryError) as error:
                text = f"The source of node '{node.id}' has a {type(error).__name__}: {error}."
                yield Issue("syntax_error", text, node.id)

    def open(self, run: ActiveRun) -> Session:
        flow = run.flow.base  # overrides change no code
        project, code = self._projects.freeze(flow.origin), self._frozen.get(flow)
        if run.flow.origin:
            run.recorder.update(origin_commit=project.commit)
        if code is None or code.project is not project:
            code = self._frozen[flow] = FrozenCode(flow, project, self.code)
        return Session(run, self.pools, code)

    def read(self, digest: str) -> bytes:
        return self.code.read(digest)

    def snapshot(self, flow: Flow, code_digest: str) -> str | None:
        if not self.code.missing([code_digest]):
            return str(json.loads(self.code.read(code_digest))[1])
        # Fluksio 0.2 stored each snapshot but no recipe. Only the right one gives the digest.
        ending = b'"]'
        start = hashlib.sha256(recipe(flow, "").removesuffix(ending))
        for candidate in self.code.digests():
            whole = start.copy()
            whole.update(candidate.encode() + ending)
            if whole.hexdigest() == code_digest:
                self.code.put([recipe(flow, candidate)])
                return candidate
        return None
