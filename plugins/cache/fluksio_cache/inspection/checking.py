"""Checks recorded dependencies against the present, and says what has changed."""

from __future__ import annotations

import platform
from collections.abc import Callable, Iterator
from typing import Any

from fluksio_cache.extensions import stamps
from fluksio_cache.inspection import contents
from fluksio_cache.inspection.dependencies import Dependency
from fluksio_cache.inspection.place import Place, variable_state
from fluksio_cache.inspection.siblings import without_new_siblings
from fluksio_core import encoding


def changes_in(dependencies: list[Dependency], place: Place) -> Iterator[str]:
    for kind, name, state in dependencies:
        if change := CHECKS[kind](place, name, state):
            yield change


def _file(place: Place, name: str, state: Any, *, growing: bool = False) -> str | None:
    path = place.absolute(name)
    if contents.file_holds(path, state, growing=growing):
        return None
    if state == stamps.MISSING:
        return f"{name} now exists"
    return f"{name} {'is gone' if stamps.stamp(path) == stamps.MISSING else 'changed'}"


def _output(place: Place, name: str, state: Any, *, growing: bool = False) -> str | None:
    change = _file(place, name, state, growing=growing)
    return change and f"{name}, which the node wrote,{change.removeprefix(name)}"


def _listing(place: Place, name: str, digest: str) -> str | None:
    same = encoding.digest(stamps.names(place.absolute(name))) == digest
    return None if same else f"the files in {name}/ changed"


def _link(place: Place, name: str, target: str | None) -> str | None:
    return None if stamps.target(place.absolute(name)) == target else f"the link {name} changed"


def _tree(place: Place, name: str, state: Any) -> str | None:
    top = place.absolute(name)
    if stamps.stamp(top) != stamps.FOLDER:
        return f"{name}/ is gone"
    tree = place.scan(top, code=state["code"], without=(top + path for path in state["without"]))
    tree = without_new_siblings(top, tree, state["siblings"], state["since"])
    if contents.tree_stamps(top, tree) == state["stamps"]:
        return None
    same = state["digest"] and contents.tree_digest(top, tree, contents.Budget()) == state["digest"]
    return None if same else f"something under {name}/ changed"


def _module(place: Place, name: str, digest: str | None) -> str | None:
    """The frozen file is what would execute; the disk matters only outside the snapshot."""
    now = place.frozen.get(name)
    if now is None and isinstance(stamp := stamps.stamp(place.absolute(name)), list):
        now = contents.digest_of(place.absolute(name), stamp) or "unreadable"
    return None if now == digest else f"{name} {'changed' if digest else 'now exists'}"


def _variable(place: Place, name: str, digest: str) -> str | None:
    what = f"environment variable {name}" if name else "the set of environment variables"
    return None if variable_state(name) == digest else f"{what} changed"


def _library(place: Place, top: str, state: Any) -> str | None:
    file, before = state
    now = place.libraries.version(top, file)
    if now == before:
        return None
    if not (now and before):
        return f"{(now or before)[0]} was {'installed' if now else 'uninstalled'}"
    return f"{now[0]} {before[1]} -> {now[1]}" if before[1] != now[1] else f"{now[0]} changed"


def _editables(place: Place, name: str, digest: str) -> str | None:
    same = place.libraries.editables() == digest
    return None if same else "the editable installs or PYTHONPATH changed"


def _python(place: Place, name: str, version: str) -> str | None:
    now = platform.python_version()
    return None if now == version else f"Python {version} -> {now}"


CHECKS: dict[str, Callable[[Place, str, Any], str | None]] = {
    "file": _file,
    "output": _output,
    "log": lambda place, name, state: _output(place, name, state, growing=True),
    "listing": _listing,
    "link": _link,
    "tree": _tree,
    "module": _module,
    "variable": _variable,
    "library": _library,
    "editables": _editables,
    "python": _python,
}
