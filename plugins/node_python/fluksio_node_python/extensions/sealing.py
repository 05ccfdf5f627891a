"""For a project that is `sealed`, hides from imports the files that its snapshot lacks.

`sealed` lists the exceptions: files that no snapshot holds, such as compiled or git-ignored ones.
"""

from __future__ import annotations

import importlib.machinery
import os
from collections.abc import Iterator
from typing import Any

from fluksio_core.runtime import runner
from fluksio_node_python.extensions import loading

Frame = dict[str, Any]
Finder = importlib.machinery.FileFinder
find_on_disk = Finder.find_spec

tops: list[str] = []
admitted: set[str] = set()
node_folders: set[str] = set()


def is_hidden(name: str, path: str) -> bool:
    path = os.path.abspath(path)
    ours = name.partition(".")[0] == "fluksio" or os.path.dirname(path) in node_folders
    known = path in admitted or path in loading.frozen or path in loading.folders
    return path.startswith(tuple(tops)) and not (ours or known or runner.is_library(f"{path}/"))


def find_spec(finder: Finder, name: str, target: Any = None) -> Any:
    spec = find_on_disk(finder, name, target)
    path = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), None))
    return None if path and is_hidden(name, path) else spec


def iter_stored_modules(
    folder: loading.FrozenFolder, prefix: str = ""
) -> Iterator[tuple[str, bool]]:
    """What `pkgutil` lists, for code that imports every module of a package."""
    start = f"{folder.folder}/"
    inside = (path[len(start) :] for path in (*loading.frozen, *admitted) if path.startswith(start))
    for name in sorted({path.partition("/")[0].partition(".")[0] for path in inside}):
        spec = folder.find_spec(name) if name and name != "__init__" else None
        if spec and spec.origin:
            yield prefix + name, spec.submodule_search_locations is not None


def before_load(call: Frame) -> None:
    if "sealed" not in call.get("project", ()):
        return
    project = call["project"]
    for folder in (".", *project["import_path"]):
        tops.append(os.path.normpath(f"{project['root']}/{folder}").rstrip("/") + "/")
    node_folders.add(project["nodes"])
    for name in project["sealed"]:
        path = os.path.normpath(os.path.join(project["root"], name))
        while path not in admitted:  # and its folders, which may be namespace packages
            admitted.add(path)
            path = os.path.dirname(path)
    Finder.find_spec = find_spec  # type: ignore[method-assign,assignment]
    loading.FrozenFolder.iter_modules = iter_stored_modules  # type: ignore[method-assign,assignment]


spawned = before_load


def module_loaded(name: str, path: str, digest: str) -> None:
    """A file that is loaded by its path passes no finder."""
    if tops and is_hidden(name, path):
        raise ModuleNotFoundError(f"{path} is not part of the stored code.", name=name)
