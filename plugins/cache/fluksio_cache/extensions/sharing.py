"""Keeps a node from saving, as its own, a file that a run beside it has written over.

Runs share the project's folder, so two that each write `model.pt` write one file. A table of fixed
size in the data folder says which run last opened a path for writing.
"""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from typing import Any

from fluksio_cache.extensions import observing, stamps
from fluksio_core.runtime import runner

SLOTS = 1 << 14
EDITED_BY_HAND = (".py", ".ipynb", ".sh", ".md", ".yaml", ".yml", ".toml", ".ini", ".cfg")
ADVICE = "Write to a folder of the run's own, such as a TemporaryDirectory, or save the bytes."
written: set[str] = set()
table = -1


def entry_of(path: str, frame: dict[str, Any]) -> tuple[int, bytes]:
    """A place in the table, and what stands there while the path is this run's."""
    name, run = (hashlib.sha256(os.fsencode(t)).digest()[:8] for t in (path, frame["scratch"]))
    return 16 * (int.from_bytes(name, "big") % SLOTS), name + run


def open_table(frame: dict[str, Any]) -> int:
    global table
    if table < 0:
        table = os.open(f"{frame['home']}/code/writers", os.O_RDWR | os.O_CREAT, 0o600)
    return table


def claim(name: str, frame: dict[str, Any]) -> None:
    place, entry = entry_of(name, frame)
    os.pwrite(open_table(frame), entry, place)


def is_anothers(name: str, frame: dict[str, Any]) -> bool:
    place, ours = entry_of(name, frame)
    found = os.pread(open_table(frame), 16, place)
    return found[:8] == ours[:8] and found != ours


def file_written(path: str, frame: dict[str, Any]) -> None:
    with suppress(OSError):
        claim(path, frame)
        written.add(path)


def file_staged(saved: str) -> None:
    if not (call := runner.Call.current):
        return
    inside = [p for p in list(written) if p.startswith(f"{saved}/")] if os.path.isdir(saved) else []
    for path in written.intersection([saved, *inside]):
        if is_anothers(path, call.frame):
            raise runner.NodeError(
                f"Another run has written {path} since this one did, so it is not saved. {ADVICE}"
            )
    if saved not in written:
        with suppress(OSError):
            check_unseen_write(saved, call.frame)


def is_output(path: str, stamp: Any) -> bool:
    """It changed during the call, and is neither code nor an input that somebody has edited."""
    if not (isinstance(stamp, list) and stamp[stamps.CHANGED] >= observing.started_ns > 0):
        return False
    seen = (observing.in_call, *observing.on_import.values())
    edited = any(some.get(("read", path), stamp) != stamp for some in seen)
    return observing.is_data(path) and not (edited or path.endswith(EDITED_BY_HAND))


def check_unseen_write(path: str, frame: dict[str, Any]) -> None:
    """Whose a file is that another program wrote is unknown, but it cannot be of two runs."""
    stamp = stamps.stamp(path)
    if is_output(path, stamp) and not is_anothers(path, frame):
        if is_anothers(version := f"{path} {stamp}", frame):
            raise runner.NodeError(
                f"Another run has just saved the very same {path}, which was written while both "
                f"were at work. So its artifact may be this run's. {ADVICE}"
            )
        claim(version, frame)
