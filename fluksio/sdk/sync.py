"""Sends flows that are declared in Python to an engine, with a snapshot of their project."""

from __future__ import annotations

import os
import socket
import sys
from functools import lru_cache
from typing import TYPE_CHECKING

from fluksio.sdk.declare import Flow, Json
from fluksio.sdk.documents import build
from fluksio.sdk.git import git_commit
from fluksio.sdk.project import ProjectTree

if TYPE_CHECKING:
    from fluksio.sdk.client import Client

STDLIB = os.path.dirname(os.__file__)
SCRIPTS = os.path.dirname(sys.executable)
project_tree = lru_cache(8)(ProjectTree)


class Declared:
    """A flow's document, and the code that must go with it."""

    def __init__(self, flow: Flow, root: str, folder: str, module: str) -> None:
        self.name, self.module = flow.name, module
        document, pickles = build(flow)
        folders = (os.path.relpath(path, root) for path in [folder, *_code_outside(folder)])
        paths = (os.path.abspath(path) for path in sys.path)
        import_path = (
            os.path.relpath(p, root) for p in paths if is_project(p) and os.path.isdir(p)
        )
        self._origin: Json = {
            "host": socket.gethostname(),
            "root": root,
            "folders": list(folders),
            "import_path": list(dict.fromkeys(import_path)),
            "module": module,
        }
        self.document, self._pickles = document, pickles

    def send(self, client: Client, *, dry_run: bool = False, **options: bool) -> Json:
        root = self._origin["root"]
        snapshot = project_tree(root, tuple(self._origin["folders"])).read()
        if not dry_run:
            client.put_code(snapshot.contents | self._pickles)
        commit = git_commit(root, snapshot.files)
        origin = self._origin | {"snapshot": snapshot.digest, "commit": commit}
        document = self.document | {"origin": origin}
        return client.sync_flow(document, dry_run=dry_run, **options)

    def send_unless_live(self, client: Client, *, publish: bool) -> Json | None:
        """Trying out a run must not deploy half-edited code, nor stop a flow that is live."""
        if self.document["mode"] == "live":
            return None
        answer = self.send(client, publish=publish, unless_live=True)
        return None if answer.get("live") else answer

    def send_to_run(self, client: Client, *, draft: bool = False) -> Json:
        """Returns the options that submit the flow as it was sent, whoever syncs next."""
        if draft:
            self.send(client, publish=False)
            return {"draft": True}
        # Engine 0.2 gives no digests.
        if answer := self.send_unless_live(client, publish=True):
            return {"flow_digest": answer["digest"]} if "digest" in answer else {}
        digest = self.send(client, publish=False).get("draft_digest")
        return {"draft": True} | ({"flow_digest": digest} if digest else {})


def is_project(path: str) -> bool:
    installed = "/site-packages" in path or "/dist-packages" in path
    return not (installed or path == SCRIPTS or path.startswith(STDLIB))


def project_modules() -> dict[str, str]:
    """The files of the loaded modules that are neither installed libraries nor Fluksio."""
    specs = {n: getattr(m, "__dict__", {}).get("__spec__") for n, m in list(sys.modules.items())}
    return {
        name: os.path.abspath(spec.origin)
        for name, spec in specs.items()
        if spec and spec.has_location and spec.origin.endswith(".py") and is_project(spec.origin)
        if name != "__main__" and name.lstrip("_").partition(".")[0].partition("_")[0] != "fluksio"
    }


def _code_outside(folder: str) -> list[str]:
    """The packages and modules in use that lie elsewhere, such as an editable install."""
    tops = set()
    for name, path in project_modules().items():
        if not path.startswith(folder.rstrip("/") + "/"):
            for _ in range(name.count(".") + path.endswith("/__init__.py")):
                path = os.path.dirname(path)
            tops.add(path)
    return sorted(tops)


def sync_from_here(client: Client, flow: Flow) -> Json:
    """Sync a flow from the script or notebook that holds it, and return a run's options."""
    script = getattr(sys.modules["__main__"], "__file__", "")
    here = os.getcwd()
    own = script.endswith(".py") and is_project(script)
    folder = os.path.dirname(os.path.abspath(script)) if own else here
    return Declared(flow, here, folder, "__main__").send_to_run(client)
