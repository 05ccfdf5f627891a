"""Describes this interpreter and its packages. The engine imports it, and so does each runner.

It is a runner extension, so it keeps to Python 3.9 and the standard library.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import sys
import time
from typing import Any

# A folder this fresh could change again within the same tick of its file system's clock.
SETTLING_NS = 2_000_000_000
METADATA = re.compile(r"([^-]+)(?:-([^-]+))?.*\.(?:dist|egg)-info")
# As they are before a runner starts to watch them.
stat, listdir = os.stat, os.listdir

_extra = [
    os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path
]
_folders = [path for path in sys.path if path.endswith("-packages") or path in _extra]
_known: tuple[list[int], tuple[str, str]] | None = None
_at_start = ("", "")


def _changed_at(folder: str) -> int:
    try:
        return stat(folder).st_ctime_ns
    except OSError:
        return 0


def _version_in(path: str) -> str:
    for file in (f"{path}/METADATA", f"{path}/PKG-INFO", path):
        try:
            with open(file, encoding="utf-8", errors="replace") as lines:
                return next((x[8:].strip() for x in lines if x.startswith("Version:")), "")
        except OSError:
            continue
    return ""


def _packages() -> dict[str, str]:
    """By the names of the metadata folders, which takes no reading. The first on the path wins."""
    found: dict[str, str] = {}
    for folder in _folders:
        try:
            entries = sorted(listdir(folder))
        except OSError:
            continue
        for match in filter(None, map(METADATA.fullmatch, entries)):
            name = re.sub(r"[_.]+", "-", match[1]).lower()
            found.setdefault(name, match[2] or _version_in(f"{folder}/{match[0]}"))
    return found


def describe() -> tuple[str, str]:
    """A digest and its JSON. Until something is installed, this costs one stat for each folder."""
    global _known
    stamps, known = [_changed_at(folder) for folder in _folders], _known
    if known and known[0] == stamps:
        return known[1]
    settled = time.time_ns() - max(stamps, default=0) > SETTLING_NS
    system = os.uname()
    environment = {
        "python": "{} {}.{}.{}".format(sys.implementation.name, *sys.version_info),
        "platform": f"{system.sysname} {system.machine}",
        "packages": _packages(),
    }
    text = json.dumps(environment, sort_keys=True)
    described = hashlib.sha256(text.encode()).hexdigest(), text
    _known = (stamps, described) if settled else None
    return described


def preload(frame: dict[str, Any]) -> None:
    describe()


def before_load(call: dict[str, Any]) -> None:
    global _at_start
    if "installed" in call["handed"]:
        _at_start = describe()


def report(call: dict[str, Any]) -> str | None:
    """Only if the engine asks, and empty if the digest that it handed over still holds."""
    if "installed" not in call["handed"]:
        return None
    return "" if _at_start[0] == call["handed"]["installed"] else _at_start[1]
