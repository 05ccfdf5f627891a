"""The `python` kind, and a flow's code as it is handed to runners."""

import hashlib
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from weakref import WeakKeyDictionary

from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.flows.model import Flow, Issue, Node
from fluksio_core.interfaces import NodeCode
from fluksio_core.runs.calls import ActiveRun
from fluksio_node_python.code_store import CodeStore, write_once
from fluksio_node_python.pool import Pool
from fluksio_node_python.projects import FrozenProject, Projects
from fluksio_node_python.session import FrozenCode, Session

EXTENSIONS = [
    Path(__file__).with_name("extensions") / f"{name}.py"
    for name in ("loading", "warming", "seeding")
]


class PythonKind:
    name = "python"
    title = "Python"
    description = "Calls the function `process` of its source with its inputs and settings."
    has_source = True

    def __init__(self, engine: Engine) -> None:
        self.code = CodeStore(engine.database, engine.settings.home / "code")
        others = [path for paths in engine.hook.runner_extensions() for path in paths]
        self.pool = Pool(EXTENSIONS + others, spares=min(engine.settings.max_runs, 4))
        self._projects = Projects(self.code)
        self._no_project = FrozenProject(os.getcwd(), "", {}, "")
        self._home = os.path.realpath(engine.settings.home)
        self._frozen: WeakKeyDictionary[Flow, tuple[FrozenProject, FrozenCode]] = (
            WeakKeyDictionary()
        )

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
        flow, project = run.flow, self._no_project
        self.pool.notice_installs()
        if flow.origin:
            project = self._projects.freeze(flow.origin)
            run.recorder.update(origin_commit=project.commit)
        known = self._frozen.get(flow)
        if known is None or known[0] is not project:
            calls = known[1].calls if known else self._lay_out(flow)
            known = self._frozen[flow] = project, self._freeze(flow, project, calls)
        return Session(run, self.pool, known[1])

    def _freeze(self, flow: Flow, project: FrozenProject, calls: dict[str, Json]) -> FrozenCode:
        origin = flow.origin or {"root": project.root, "import_path": []}
        shared: Json = {"snapshot": project.snapshot, "import_path": origin["import_path"]}
        nodes = {
            node_id: NodeCode(
                source=call["source"],
                pickle=call["pickle"] and call["pickle"]["digest"],
                project=origin["root"],
                folder=project.root,
                files=project.files,
                read=self.code.read,
                **shared,
            )
            for node_id, call in calls.items()
        }
        own = {node_id: [code.source, code.pickle] for node_id, code in nodes.items()}
        folders = {"blobs": str(self.code.blobs), "nodes": f"{self.code.folder}/nodes/{flow.name}"}
        entering = shared | folders | {"root": project.root}
        return FrozenCode(encoding.digest([own, project.snapshot]), entering, calls, nodes)

    def _lay_out(self, flow: Flow) -> dict[str, Json]:
        """The part of each node's call that the document fixes."""
        self.code.blobs.mkdir(parents=True, exist_ok=True)
        nodes = [node for node in flow.nodes if node.type == self.name]
        return {node.id: self._lay_out_node(flow, node) for node in nodes}

    def _lay_out_node(self, flow: Flow, node: Node) -> Json:
        source, pickled = node.document["source"] or "", node.document["pickle"]
        # A real file, for tracebacks and for processes that the node spawns to import.
        module = f"node_{node.id}_{hashlib.sha256(source.encode()).hexdigest()[:8]}"
        file = self.code.folder / "nodes" / flow.name / f"{module}.py"
        if pickled:
            self.code.lay_out([pickled["digest"]])
        else:
            write_once(file, source.encode())
        bare = ""
        if node.document["bare"]:
            bare = "mapping" if node.provides[0].dtype in ("json", "record") else "scalar"
        return {
            "op": "call",
            "home": self._home,
            "file": str(file),
            "source": source,
            "key": encoding.digest([str(file), source]),
            "pickle": pickled,
            "ports": [port.port for port in node.provides],
            "bare": bare,
            "timed": node.timeout is not None,
        }
