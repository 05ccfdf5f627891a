"""Freezes a project for a run: afresh if this machine sees it, else as it was synced."""

import json
import os
import socket
import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from fluksio.errors import SyncError
from fluksio.sdk.project import ProjectTree, Snapshot, git_commit
from fluksio_core.encoding import Json
from fluksio_core.errors import Invalid
from fluksio_node_python.code_store import CodeStore, write_once


@dataclass(frozen=True)
class FrozenProject:
    root: str
    snapshot: str
    files: dict[str, str]
    """Digests by path, relative to the root."""
    commit: str


class Projects:
    def __init__(self, code: CodeStore) -> None:
        self._code = code
        self._host = socket.gethostname()
        self._tree = lru_cache(16)(ProjectTree)
        self._store = lru_cache(16)(self._store_snapshot)
        self._unpack = lru_cache(16)(self._unpack_snapshot)
        self._lock = threading.Lock()

    def freeze(self, origin: Json) -> FrozenProject:
        root = origin["root"]
        with self._lock:
            if origin["host"] != self._host or not os.path.isdir(root):
                return self._unpack(origin["snapshot"], root, origin["commit"])
            try:
                snapshot = self._tree(root, tuple(origin["folders"])).read()
            except SyncError as error:
                raise Invalid(str(error)) from error
            unchanged = snapshot.digest == origin["snapshot"]
            return self._store(snapshot, root, origin["commit"] if unchanged else None)

    def _store_snapshot(self, snapshot: Snapshot, root: str, commit: str | None) -> FrozenProject:
        self._code.keep(snapshot.contents)
        self._code.lay_out(snapshot.contents)
        commit = git_commit(root, snapshot) if commit is None else commit
        return FrozenProject(root, snapshot.digest, snapshot.files, commit)

    def _unpack_snapshot(self, digest: str, root: str, commit: str) -> FrozenProject:
        """Write the files out, so that `__file__` and the working directory exist."""
        files: dict[str, str] = json.loads(self._code.read(digest))
        self._code.lay_out([digest, *files.values()])
        tree = self._code.folder / "projects" / digest

        def inside(relative: str) -> Path:
            return tree / os.path.normpath(f"/{root}/{relative}").lstrip("/")

        inside(".").mkdir(parents=True, exist_ok=True)
        for relative, file_digest in files.items():
            write_once(inside(relative), self._code.read(file_digest))
        return FrozenProject(str(inside(".")), digest, files, commit)
