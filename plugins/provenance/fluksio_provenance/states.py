"""The state of a file as a dependency holds it: its size, a stamp, and perhaps its digest."""

import hashlib
import os
from functools import lru_cache
from stat import S_ISREG
from typing import Any

Stamp = list[int]


def stamp_of(path: str) -> Stamp | None:
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None
    stamp = [found.st_size, found.st_ctime_ns, found.st_mtime_ns, found.st_ino]
    return stamp if S_ISREG(found.st_mode) else None


@lru_cache(4096)
def digest_of(path: str, *stamp: int) -> str | None:
    """None if the file is no longer what the stamp describes."""
    try:
        with open(path, "rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None
    return digest if stamp_of(path) == list(stamp) else None


def has_changed(path: str, state: Any) -> bool:
    """Whether there is a file, and it is not the one that a state describes."""
    now = stamp_of(path)
    if now is None or not isinstance(state, list):
        return now is not None
    size, stamp, digest = state
    return now != stamp and (now[0] != size or not digest or digest_of(path, *now) != digest)


def same_file(one: Any, other: Any) -> bool | None:
    """None if only its times tell the two apart."""
    if not (isinstance(one, list) and isinstance(other, list)):
        return bool(one == other)
    if one[2] and other[2]:
        return bool(one[2] == other[2])
    return False if one[0] != other[0] else (one[1] == other[1]) or None
