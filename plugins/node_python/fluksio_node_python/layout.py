"""A flow's frozen code, and the files through which a machine's runners find it."""

import hashlib
import importlib.util
import os
from copy import copy
from dataclasses import dataclass
from pathlib import Path

from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.flows.model import Flow, Node
from fluksio_core.interfaces import Machine, NodeCode
from fluksio_node_python.code_store import CodeStore
from fluksio_node_python.projects import FrozenProject


@dataclass(frozen=True)
class Layout:
    place: Json
    project: Json
    """What a runner is told with its first call."""
    calls: dict[str, Json]
    """By node id, the part of a call that the flow fixes."""


def recipe(flow: Flow, snapshot: str) -> bytes:
    """What a run's `code_digest` is the digest of. It is stored, and so leads to the snapshot."""
    own = {
        node.id: [node.document["source"] or "", (node.document["pickle"] or {}).get("digest")]
        for node in flow.nodes
        if node.type == "python"
    }
    return encoding.canonical([own, snapshot]).encode()


class FrozenCode:
    def __init__(self, flow: Flow, project: FrozenProject, store: CodeStore) -> None:
        # Neither the flow nor its nodes, which are the weak keys under which this is kept.
        self._flow_name, self.project, self._store = flow.name, project, store
        self._nodes = [copy(node) for node in flow.nodes if node.type == "python"]
        self._import_path = flow.origin["import_path"] if flow.origin else []
        self._sealed = flow.origin.get("sealed") if flow.origin else None
        self._layouts: dict[str, Layout] = {}
        self.nodes = {
            node.id: NodeCode(
                source=node.document["source"] or "",
                pickle=node.document["pickle"] and node.document["pickle"]["digest"],
                project=project.root,
                snapshot=project.snapshot,
                files=project.files,
                import_path=self._import_path,
                read=store.read,
                place=lambda machine: self.layout(machine).place,
            )
            for node in self._nodes
        }
        described = recipe(flow, project.snapshot)
        self.digest = hashlib.sha256(described).hexdigest()
        if project.snapshot:
            store.keep({self.digest: described})

    def layout(self, machine: Machine | None) -> Layout:
        """Put the files in place, the first time that a machine needs them."""
        key = machine.id if machine else ""
        if key not in self._layouts:
            files = Files(machine.folder if machine else self._store.home, self._store)
            layout = self._plan(files, sees_project=self.project.visible and not machine)
            (machine or self._store).put_files(files.digests, files.read)
            self._layouts[key] = layout
        return self._layouts[key]

    def _plan(self, files: "Files", *, sees_project: bool) -> Layout:
        project, root = self.project, self.project.root
        for digest in filter(None, [project.snapshot, *project.files.values()]):
            files.blob(digest)
        if not sees_project:
            # A copy, so that `__file__` and the working directory exist.
            tree = f"{files.code}/projects/{project.snapshot or 'none'}"
            root = tree + os.path.normpath(f"/{project.root.lstrip('/')}") * bool(project.snapshot)
            files.add(f"{root}/.project", b"")
            for relative, digest in project.files.items():
                files.digests[
                    tree + os.path.normpath(f"/{project.root.lstrip('/')}/{relative}")
                ] = digest
        nodes = f"{files.code}/nodes/{self._flow_name}"
        entering = {"root": root, "snapshot": project.snapshot, "import_path": self._import_path}
        if self._sealed is not None:
            entering["sealed"] = self._sealed
        shared = {"op": "call", "cwd": root, "home": files.home}
        return Layout(
            place={"folder": root, "home": files.home},
            project=entering | {"blobs": f"{files.code}/blobs", "nodes": nodes},
            calls={node.id: shared | _call(node, nodes, files) for node in self._nodes},
        )


class Files:
    """The files that a machine is to have, by path."""

    def __init__(self, home: str, store: CodeStore) -> None:
        self.home, self.code, self._store = home, f"{home}/code", store
        self.digests: dict[str, str] = {}
        self._contents: dict[str, bytes] = {}

    def blob(self, digest: str) -> None:
        self.digests[f"{self.code}/blobs/{digest}"] = digest

    def add(self, path: str, content: bytes) -> None:
        self.digests[path] = digest = hashlib.sha256(content).hexdigest()
        self._contents[digest] = content

    def read(self, digest: str) -> bytes:
        return self._contents[digest] if digest in self._contents else self._store.read(digest)

    def add_cloudpickle(self) -> str:
        """It travels with a pickled node, since a worker may have nothing installed."""
        spec = importlib.util.find_spec("cloudpickle")
        sources = {
            p.name: p.read_bytes() for p in Path(str(spec and spec.origin)).parent.glob("*.py")
        }
        folder = f"{self.code}/{encoding.digest(str(sorted(sources.items())))[:16]}/site-packages"
        for name, source in sources.items():
            self.add(f"{folder}/cloudpickle/{name}", source)
        return folder


def _call(node: Node, folder: str, files: Files) -> Json:
    source, pickled = node.document["source"] or "", node.document["pickle"]
    # A real file, for tracebacks and for processes that the node spawns to import.
    file = f"{folder}/node_{node.id}_{hashlib.sha256(source.encode()).hexdigest()[:8]}.py"
    if pickled:
        files.blob(pickled["digest"])
        pickled = pickled | {"library": files.add_cloudpickle() if node.routed else None}
    else:
        files.add(file, source.encode())
    bare = ""
    if node.document["bare"]:
        bare = "mapping" if node.provides[0].dtype in ("json", "record") else "scalar"
    return {
        "file": file,
        "source": source,
        "key": encoding.digest([file, source]),
        "pickle": pickled,
        "ports": [port.port for port in node.provides],
        "bare": bare,
        "timed": node.timeout is not None,
    }
