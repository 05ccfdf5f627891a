"""Has a spare runner that is kept waiting take the page faults of its first call ahead of it."""

from __future__ import annotations

import ctypes
import select
from typing import Any

from fluksio_core.runtime import runner

IDLE_MS = 20  # during a sweep a spare is taken sooner, and the cores have better things to do
MOST_COPIED = 32 << 20
POPULATE_READ, POPULATE_WRITE = 22, 23  # an older kernel refuses them, which does no harm
regions: list[tuple[Any, Any, int]] = []


def preload(frame: dict[str, Any]) -> None:
    found = []
    with open("/proc/self/maps" if runner.LINUX else "/dev/null") as maps:
        for span, access, *_, name in map(str.split, maps):
            start, end = (int(address, 16) for address in span.split("-"))
            if access == "rw-p" or (access in ("r-xp", "r--p") and "python" in name):
                found.append(
                    (start, end - start, POPULATE_WRITE if "w" in access else POPULATE_READ)
                )
    # A copy of a large library's memory for each spare would cost more than it saves.
    small = sum(size for _, size, advice in found if advice == POPULATE_WRITE) <= MOST_COPIED
    regions[:] = [
        (ctypes.c_void_p(s), ctypes.c_size_t(n), advice) for s, n, advice in found if small
    ]


def waiting(host: int) -> None:
    calls = select.poll()
    calls.register(host, select.POLLIN)
    for region in regions if not calls.poll(IDLE_MS) else ():
        if not calls.poll(0):
            runner.LIBC.madvise(*region)
