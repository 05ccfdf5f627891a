"""What a path looks like now, without reading it. Runners and the engine both use this."""

from __future__ import annotations

import os
from contextlib import suppress
from stat import S_ISDIR, S_ISREG
from typing import Any

# As they are before a runner starts to watch them.
stat, listdir, access, readlink = os.stat, os.listdir, os.access, os.readlink

MISSING, FOLDER, SPECIAL = "missing", "folder", "special"
NEVER_DATA = frozenset(("__pycache__", ".fluksio", ".git", ".ipynb_checkpoints"))
SYSTEM = ("/proc/", "/sys/", "/dev/", "/run/")
SIZE, CHANGED = 0, 1
LONGEST_TEXT = 1 << 16


def stamp(path: str) -> Any:
    """A word from above, or for a file a list that changes whenever the file does."""
    try:
        found = stat(path)
    except (OSError, ValueError):
        return MISSING
    if S_ISREG(found.st_mode):
        return [found.st_size, found.st_ctime_ns, found.st_mtime_ns, found.st_ino]
    return FOLDER if S_ISDIR(found.st_mode) else SPECIAL


def settled_at(changed_ns: int) -> int:
    """From when on another change is sure to get another time from the file system's clock."""
    return changed_ns + (15_000_000 if changed_ns % 1_000_000 else 2_000_000_000)


def names(folder: str) -> list[str] | None:
    try:
        return sorted(name for name in listdir(folder) if name not in NEVER_DATA)
    except (OSError, ValueError):
        return None


def target(link: str) -> str | None:
    try:
        return readlink(link)
    except (OSError, ValueError):
        return None


def short_text(path: str) -> str:
    """What a script or a configuration file says; nothing if it is too long to be one."""
    found = stamp(path)
    if isinstance(found, list) and found[SIZE] <= LONGEST_TEXT:
        with suppress(OSError), open(path, "rb") as file:
            return file.read().decode(errors="replace")
    return ""


def is_system(path: str) -> bool:
    """Whether a path describes the machine. Shared memory and mounted media hold data."""
    return path.startswith(SYSTEM) and not path.startswith(("/dev/shm/", "/run/media/"))


def is_engines(path: str, home: str, project: str) -> bool:
    """Whether a path is in the engine's data folder. A project may lie in there too."""
    if not f"{path}/".startswith(f"{home}/"):
        return False
    in_project = f"{project}/".startswith(f"{home}/") and f"{path}/".startswith(f"{project}/")
    return not in_project or f"{path}/".startswith((f"{home}/processes/", f"{home}/code/nodes/"))
