"""Keeps a node from saving, as its own, a file that a run beside it has written over.

Runs share the project's folder, so two that each write `model.pt` write one file. A table of fixed
size in the data folder says which run last opened a path for writing.
"""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from typing import Any

from fluksio_core.runtime import runner

SLOTS = 1 << 14
written: set[str] = set()
table = -1


def entry_of(path: str, frame: dict[str, Any]) -> tuple[int, bytes]:
    """A place in the table, and what stands there while the path is this run's."""
    name, run = (hashlib.sha256(os.fsencode(t)).digest()[:8] for t in (path, frame["scratch"]))
    return 16 * (int.from_bytes(name, "big") % SLOTS), name + run


def file_written(path: str, frame: dict[str, Any]) -> None:
    global table
    with suppress(OSError):
        if table < 0:
            table = os.open(f"{frame['home']}/code/writers", os.O_RDWR | os.O_CREAT, 0o600)
        place, entry = entry_of(path, frame)
        os.pwrite(table, entry, place)
        written.add(path)


def file_staged(saved: str) -> None:
    call = runner.Call.current
    if not (written and call):
        return
    inside = [p for p in list(written) if p.startswith(f"{saved}/")] if os.path.isdir(saved) else []
    for path in written.intersection([saved, *inside]):
        place, ours = entry_of(path, call.frame)
        found = os.pread(table, 16, place)
        if found[:8] == ours[:8] and found != ours:
            raise runner.NodeError(
                f"Another run has written {path} since this one did, so it is not saved. Write "
                "to a folder of the run's own, such as a TemporaryDirectory, or save the bytes."
            )
