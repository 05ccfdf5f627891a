"""Keeps the graph of who imported what, including imports of modules that were already loaded.

Its vertices are scopes: a project module by its name, or a library by its top-level name.
"""

from __future__ import annotations

import builtins
import importlib
import sys
from collections.abc import Callable
from typing import Any

from fluksio_core.runtime import runner

bootstrap: Any = importlib._bootstrap
plain_import, plain_import_module = builtins.__import__, bootstrap._gcd_import
plain_load = bootstrap._load_unlocked

project: dict[str, tuple[str, str]] = {}  # a module's path and the digest of what was executed
uses: dict[str, set[str]] = {}
used_in_call: set[str] = set()
after_load: dict[str, Callable[[Any], None]] = {}  # by the name of the module that each is given


def scope_of(module: str) -> str:
    return module if module in project else module.partition(".")[0]


def note(importer: Any, module: str) -> None:
    scopes = uses.setdefault(scope_of(importer) if isinstance(importer, str) else "", set())
    while module:
        scope = scope_of(module)
        scopes.add(scope)
        used_in_call.add(scope)
        module = module.rpartition(".")[0] if project else ""


def importer() -> Any:
    frame = sys._getframe(1)
    while frame.f_back and (
        "importlib" in frame.f_code.co_filename or frame.f_code.co_filename.startswith("<fluksio")
    ):
        frame = frame.f_back
    return frame.f_globals.get("__name__")


def watched_import(
    name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
) -> Any:
    try:
        return plain_import(name, globals, locals, fromlist, level)
    finally:  # a module that fails to import has had its effect too
        source = globals.get("__name__") if isinstance(globals, dict) else importer()
        if level and isinstance(globals, dict):
            package = str(globals.get("__package__")).rsplit(".", level - 1)[0]
            name = f"{package}.{name}" if name else package
        note(source, name)
        for member in fromlist if project and fromlist else ():
            if f"{name}.{member}" in project:
                note(source, f"{name}.{member}")


def watched_import_module(name: str, package: Any = None, level: int = 0) -> Any:
    try:
        return plain_import_module(name, package, level)
    finally:
        note(
            importer(), bootstrap._resolve_name(name, package, level) if level and package else name
        )


def watched_load(spec: Any) -> Any:
    module = plain_load(spec)
    if spec.name in after_load:
        after_load[spec.name](module)
    return module


def module_loaded(name: str, path: str, digest: str) -> None:
    # Files that are loaded by path often share a name.
    name = name if project.get(name, (path,))[0] == path else path
    project[name] = path, digest
    scopes = uses.setdefault(scope_of(str(importer())), set())
    scopes.add(name)
    used_in_call.add(name)


def before_load(call: dict[str, Any]) -> None:
    used_in_call.clear()


def reached() -> set[str]:
    """The scopes that the current call used, directly or through others."""
    found, pending = set(used_in_call), list(used_in_call)
    while pending:
        new = uses.get(pending.pop(), found) - found
        found |= new
        pending += new
    return found


def library_file(scope: str) -> str | None:
    """Where an installed library lies; None for the standard library and the project."""
    names = getattr(sys.modules.get(scope), "__dict__", {})
    path = names.get("__file__") or next(iter(names.get("__path__") or ()), None)
    installed = isinstance(path, str) and runner.is_library(path) and "-packages/" in path
    return path if installed and scope.lstrip("_").partition("_")[0] != "fluksio" else None


# `warnings` looks past the frames of files with these words in their name.
for watcher in (watched_import, watched_import_module, watched_load):
    watcher.__code__ = watcher.__code__.replace(co_filename="<fluksio importlib _bootstrap>")
builtins.__import__ = watched_import
bootstrap._gcd_import = watched_import_module
bootstrap._load_unlocked = watched_load
