"""The state of a file or a whole folder: stamps, and a digest of the bytes where that is cheap.

Equal stamps settle a check with no reading. The digest keeps a hit when a file was only touched,
checked out again, or rewritten with the same bytes.
"""

from __future__ import annotations

import hashlib
import os
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from fluksio_cache.extensions import stamps
from fluksio_core import encoding
from fluksio_core.encoding import Json

MOST_BYTES_HASHED = 256 << 20
MOST_FILES_HASHED = 5000
BLOCK = 1 << 20


class Budget:
    """How much may still be hashed for one execution. Past it, stamps alone decide."""

    def __init__(self) -> None:
        self._bytes, self._files = MOST_BYTES_HASHED, MOST_FILES_HASHED

    def spend(self, size: int, files: int = 1) -> bool:
        if size > self._bytes or files > self._files:
            return False
        self._bytes, self._files = self._bytes - size, self._files - files
        return True


def is_settled(stamp: list[int]) -> bool:
    return (
        not stamp[stamps.CHANGED] - 10**9
        <= time.time_ns()
        < stamps.settled_at(stamp[stamps.CHANGED])
    )


def _hash(path: str, stamp: tuple[int, ...], size: int) -> str | None:
    sha = hashlib.sha256()
    try:
        with open(path, "rb") as file:
            while size and (block := file.read(min(size, BLOCK))):
                sha.update(block)
                size -= len(block)
    except OSError:
        return None
    return sha.hexdigest() if stamps.stamp(path) == list(stamp) else None


_remembered_hash = lru_cache(4 * MOST_FILES_HASHED)(_hash)


def digest_of(path: str, stamp: list[int], size: int | None = None) -> str | None:
    """The digest of a file, or of its start; None if it is no longer what the stamp describes."""
    read = _remembered_hash if is_settled(stamp) else _hash
    return read(path, tuple(stamp), stamp[stamps.SIZE] if size is None else size)


def file_state(path: str, stamp: Any, budget: Budget | None) -> Any:
    """A word for what is not a file; else its size, a stamp to trust, and perhaps its digest."""
    if not isinstance(stamp, list):
        return stamp
    settled, size = is_settled(stamp), stamp[stamps.SIZE]
    digest = digest_of(path, stamp) if budget and budget.spend(size) else None
    return [size, stamp if settled or not digest else None, digest]


def file_holds(path: str, state: Any, *, growing: bool = False) -> bool:
    """With `growing`, what has been appended since does not count."""
    now = stamps.stamp(path)
    if not (isinstance(state, list) and isinstance(now, list)):
        return bool(now == state)
    size, stamp, digest = state
    if now == stamp:
        return True
    if now[stamps.SIZE] < size or (now[stamps.SIZE] > size and not growing):
        return False
    return digest is not None and digest_of(path, now, size) == digest


def scan(top: str, wanted: Callable[[str], bool], *, code: bool) -> Json:
    """The stamps of everything under a folder, by path. Links are followed, each folder once."""
    found, pending, visited = {}, [top], set()
    while pending:
        folder = pending.pop()
        names, real = stamps.names(folder) or [], os.path.realpath(folder)
        if real in visited or "pyvenv.cfg" in names or not wanted(real):
            continue
        visited.add(real)
        for name in names:
            if code or not name.endswith(".py"):
                path = f"{folder}/{name}"
                found[path] = stamp = stamps.stamp(path)
                pending += [path] * (stamp == stamps.FOLDER)
    return found


def tree_stamps(top: str, tree: Json) -> str:
    return encoding.digest({path[len(top) :]: stamp for path, stamp in tree.items()})


def tree_digest(top: str, tree: Json, budget: Budget) -> str | None:
    files = {path: stamp for path, stamp in tree.items() if isinstance(stamp, list)}
    if not budget.spend(sum(stamp[stamps.SIZE] for stamp in files.values()), len(files)):
        return None
    digests = {path: digest_of(path, stamp) for path, stamp in files.items()}
    return None if None in digests.values() else tree_stamps(top, tree | digests)
