"""Freezes a project for a run: afresh if this machine sees it, else as it was synced."""

import json
import os
import socket
import threading
from dataclasses import dataclass
from functools import lru_cache

from fluksio.errors import SyncError
from fluksio.sdk.git import git_commit
from fluksio.sdk.project import ProjectTree, Snapshot
from fluksio_core.encoding import Json
from fluksio_core.errors import Invalid
from fluksio_node_python.code_store import CodeStore


@dataclass(frozen=True)
class FrozenProject:
    root: str
    visible: bool
    snapshot: str
    files: dict[str, str]
    """Digests by path, relative to the root."""
    commit: str


class Projects:
    def __init__(self, code: CodeStore) -> None:
        self._code = code
        self._host = socket.gethostname()
        self._none = FrozenProject(os.getcwd(), True, "", {}, "")
        self._tree = lru_cache(16)(ProjectTree)
        self._as_read = lru_cache(16)(self._store)
        self._as_synced = lru_cache(16)(self._load)
        self._lock = threading.Lock()

    def freeze(self, origin: Json | None) -> FrozenProject:
        """The same object for as long as nothing changes. A `pinned` origin is never read anew."""
        if origin is None:
            return self._none
        root = origin["root"]
        with self._lock:
            visible = origin["host"] == self._host and os.path.isdir(root)
            if not visible or origin.get("pinned"):
                return self._as_synced(origin["snapshot"], root, origin["commit"], visible)
            try:
                snapshot = self._tree(root, tuple(origin["folders"])).read()
            except SyncError as error:
                raise Invalid(str(error)) from error
            unchanged = snapshot.digest == origin["snapshot"]
            return self._as_read(snapshot, root, origin["commit"] if unchanged else None)

    def _store(self, snapshot: Snapshot, root: str, commit: str | None) -> FrozenProject:
        self._code.keep(snapshot.contents)
        commit = git_commit(root, snapshot.files) if commit is None else commit
        return FrozenProject(root, True, snapshot.digest, snapshot.files, commit)

    def _load(self, digest: str, root: str, commit: str, visible: bool) -> FrozenProject:
        return FrozenProject(root, visible, digest, json.loads(self._code.read(digest)), commit)
