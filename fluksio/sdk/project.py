"""Reads a project's Python files as a snapshot. `sync` and the engine both do, the same way."""

from __future__ import annotations

import hashlib
import json
import os
import re
import time
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from fluksio.errors import SyncError
from fluksio.sdk.git import global_excludes, repository_of

MAX_FILES = 20_000
MAX_BYTES = 64 << 20
MAX_FILE_BYTES = 20 << 20
NEVER_CODE = {"__pycache__", "node_modules", "site-packages", "dist-packages"}
ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}
# A file this fresh could change again within the same tick of its file system's clock.
SETTLING_NS = 50_000_000
COARSE_SETTLING_NS = 2_000_000_000

Stamp = tuple[int, int, int, int]
Ignores = tuple[tuple[str, bytes], ...]
"""The .gitignore files that apply, outermost first, each with its folder."""


def stamp(path: str) -> Stamp | None:
    """What changes whenever the path does; None if that cannot be relied on yet."""
    stat = os.stat(path)
    settling = SETTLING_NS if stat.st_ctime_ns % 1_000_000 else COARSE_SETTLING_NS
    if time.time_ns() - stat.st_ctime_ns < settling:
        return None
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


class Snapshot:
    def __init__(self, files: dict[str, str], sources: dict[str, bytes]) -> None:
        self.files = files
        """Digests by path, relative to the project's root."""
        manifest = json.dumps(files, sort_keys=True).encode()
        self.digest = hashlib.sha256(manifest).hexdigest()
        self.contents = sources | {self.digest: manifest}
        """The files and their manifest, by digest."""


@lru_cache(256)
def _patterns(text: bytes) -> Any:
    from pathspec import GitIgnoreSpec

    patterns: list[Any] = []
    for line in os.fsdecode(text.removeprefix(BOM_UTF8)).splitlines():
        with suppress(ValueError, re.error):  # git passes over a malformed line too
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(patterns)


def _ignored(path: str, ignores: Ignores) -> bool:
    for folder, text in reversed(ignores):
        verdict = _patterns(text).check_file(path[len(folder) :].lstrip("/")).include
        if verdict is not None:
            return bool(verdict)
    return False


class ProjectTree:
    """Remembers what it read, so that reading an unchanged project again costs only stats."""

    def __init__(self, root: str, folders: tuple[str, ...]) -> None:
        self._root = root
        self._tops = [os.path.normpath(os.path.join(root, folder)) for folder in folders]
        self._listings: dict[str, tuple[Any, list[str], list[str], bool]] = {}
        self._files: dict[str, tuple[Stamp | None, str, bytes]] = {}
        self._relative: dict[str, str] = {}
        self._last: Snapshot | None = None
        self._global_excludes = lru_cache(global_excludes)

    def read(self) -> Snapshot:
        files, sources, size = {}, {}, 0
        for top in self._tops:
            for path in [top] if top.endswith(".py") else self._walk(top, self._inherited(top)):
                if not (known := self._read_file(path)):
                    continue
                if path not in self._relative:
                    self._relative[path] = os.path.relpath(path, self._root)
                _, digest, content = known
                files[self._relative[path]], sources[digest] = digest, content
                size += len(content)
                if len(files) > MAX_FILES or size > MAX_BYTES:
                    raise SyncError(
                        f"{top} holds more than {MAX_FILES} Python files or {MAX_BYTES >> 20} MiB "
                        "of them. Work from the project's own folder, or git-ignore the rest."
                    )
        if self._last is None or self._last.files != files:
            self._last = Snapshot(files, sources)
        return self._last

    def _read_file(self, path: str) -> tuple[Stamp | None, str, bytes] | None:
        try:
            now, known = stamp(path), self._files.get(path)
            if now is None or known is None or known[0] != now:
                with open(path, "rb") as file:
                    content = file.read(MAX_FILE_BYTES + 1)
                if len(content) > MAX_FILE_BYTES:
                    raise SyncError(f"{path} is over {MAX_FILE_BYTES >> 20} MiB. Git-ignore it.")
                known = self._files[path] = now, hashlib.sha256(content).hexdigest(), content
        except OSError:
            return None  # gone or unreadable; whoever imports it will hear why
        return known

    def _with_ignores(self, folder: str, ignores: Ignores) -> Ignores:
        known = self._read_file(f"{folder}/.gitignore")
        return (*ignores, (folder, known[2])) if known else ignores

    def _inherited(self, top: str) -> Ignores:
        """The rules of the repository around a folder, unless they ignore the folder itself."""
        folder = repository_of(top)
        if folder is None:
            return ()
        excludes = (self._global_excludes(folder), f"{folder}/.git/info/exclude")
        texts = [known[2] for path in excludes if (known := self._read_file(path))]
        # Git's own template is all comments, which is no reason to load the matcher.
        ignores: Ignores = tuple(
            (folder, text) for text in texts if any(x[:1] not in b"#" for x in text.splitlines())
        )
        for name in filter(None, top[len(folder) :].split("/")):
            ignores = self._with_ignores(folder, ignores)
            folder = os.path.join(folder, name)
            if _ignored(folder + "/", ignores):
                return ()
        return ignores

    def _walk(self, folder: str, inherited: Ignores) -> Iterator[str]:
        try:
            now, known = stamp(folder), self._listings.get(folder)
            ignores = inherited
            if not known or known[3] or now is None or known[0][0] != now:
                ignores = self._with_ignores(folder, inherited)
            if now is None or known is None or known[0] != (now, ignores):
                listed = self._list(folder, ignores)
                known = self._listings[folder] = (now, ignores), *listed, ignores is not inherited
        except OSError:
            return
        yield from known[1]
        for child in known[2]:
            yield from self._walk(child, ignores)

    def _list(self, folder: str, ignores: Ignores) -> tuple[list[str], list[str]]:
        files, folders = [], []
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name in ENVIRONMENT_MARKS and folder not in self._tops:
                    return [], []
                if entry.name.startswith(".") or entry.name in NEVER_CODE:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    folders += [] if _ignored(entry.path + "/", ignores) else [entry.path]
                elif entry.name.endswith(".py") and entry.is_file():
                    files += [] if _ignored(entry.path, ignores) else [entry.path]
        return sorted(files), sorted(folders)
