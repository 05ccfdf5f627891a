"""Keeps a node from sharing a process with one that changed the project's globals or environment.

Otherwise its result would depend on whether that other node was executed or restored.
"""

from __future__ import annotations

import os
import sys
from operator import is_
from typing import Any

from fluksio_cache.extensions import importing

DEPTH = 3
MOST_ITEMS = 200
ATOMS = {int, float, str, bytes, bool, type(None), type(sys), type(len), type(lambda: None)}
variables = os.environ._data  # type: ignore[attr-defined]

before: list[Any] = []
sizes_before: list[int] = []
variables_before: dict[bytes, bytes] = {}


def contents(value: Any) -> Any:
    if isinstance(value, dict):
        return dict.values(value)
    if isinstance(value, (list, set)):
        return value
    home = value.__module__ if isinstance(value, type) else type(value).__module__
    if home in importing.project or home in ("types", "argparse"):  # the two namespace classes
        return getattr(value, "__dict__", {}).values()
    return ()


def state() -> tuple[list[Any], list[int]]:
    """The objects that the project's globals hold, and the size of each container among them."""
    level = [
        value
        for name in importing.project
        for key, value in list(getattr(sys.modules.get(name), "__dict__", {}).items())
        if key[:2] != "__"
    ]
    objects: list[Any] = []
    sizes: list[int] = []
    for _ in range(DEPTH):
        objects += level
        containers = [contents(value) for value in level if type(value) not in ATOMS]
        sizes += map(len, containers)
        level = [item for items in containers if len(items) <= MOST_ITEMS for item in list(items)]
    return objects, sizes


def before_call(call: dict[str, Any]) -> None:
    global before, sizes_before, variables_before
    if call["last"]:
        return
    before, sizes_before = state() if importing.project else ([], [])
    variables_before = variables.copy()


def report(call: dict[str, Any]) -> dict[str, Any]:
    if call["last"]:
        return {}
    after, sizes = state() if importing.project else ([], [])
    same = len(after) == len(before) and sizes == sizes_before and all(map(is_, after, before))
    return {"spent": not same or variables != variables_before}
