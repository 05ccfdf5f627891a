"""Sends flows that are declared in Python to an engine, with a snapshot of their project."""

from __future__ import annotations

import importlib
import importlib.machinery
import os
import socket
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import lru_cache
from typing import TYPE_CHECKING

from fluksio.errors import SyncError
from fluksio.sdk.declare import Flow, Json
from fluksio.sdk.discovery import declaring_modules, import_name
from fluksio.sdk.documents import build
from fluksio.sdk.project import ProjectTree, git_commit

if TYPE_CHECKING:
    from fluksio.sdk.client import Client

STDLIB = os.path.dirname(os.__file__)
_tree = lru_cache(8)(ProjectTree)


class Declared:
    """A flow's document, and the code that must go with it."""

    def __init__(self, flow: Flow, root: str, folder: str, module: str) -> None:
        self.name, self.module = flow.name, module
        document, pickles = build(flow)
        folders = (os.path.relpath(path, root) for path in [folder, *_code_outside(folder)])
        paths = (os.path.abspath(path) for path in sys.path)
        import_path = (
            os.path.relpath(p, root) for p in paths if _is_project(p) and os.path.isdir(p)
        )
        self._origin: Json = {
            "host": socket.gethostname(),
            "root": root,
            "folders": list(folders),
            "import_path": list(dict.fromkeys(import_path)),
            "module": module,
        }
        self.document, self._pickles = document, pickles

    def send(
        self, client: Client, *, publish: bool = True, force: bool = False, dry_run: bool = False
    ) -> Json:
        root = self._origin["root"]
        snapshot = _tree(root, tuple(self._origin["folders"])).read()
        if not dry_run:
            client.put_code(snapshot.contents | self._pickles)
        origin = self._origin | {"snapshot": snapshot.digest, "commit": git_commit(root, snapshot)}
        document = self.document | {"origin": origin}
        return client.sync_flow(document, publish=publish, force=force, dry_run=dry_run)


def _is_project(path: str) -> bool:
    return not ("/site-packages" in path or "/dist-packages" in path or path.startswith(STDLIB))


def _project_modules() -> dict[str, str]:
    """The files of the loaded modules that are neither installed libraries nor Fluksio."""
    specs = {n: getattr(m, "__dict__", {}).get("__spec__") for n, m in list(sys.modules.items())}
    return {
        name: os.path.abspath(spec.origin)
        for name, spec in specs.items()
        if spec and spec.has_location and spec.origin.endswith(".py") and _is_project(spec.origin)
        if name != "__main__" and name.lstrip("_").partition(".")[0].partition("_")[0] != "fluksio"
    }


def _code_outside(folder: str) -> list[str]:
    """The packages and modules in use that lie elsewhere, such as an editable install."""
    tops = set()
    for name, path in _project_modules().items():
        if not path.startswith(folder.rstrip("/") + "/"):
            for _ in range(name.count(".") + path.endswith("/__init__.py")):
                path = os.path.dirname(path)
            tops.add(path)
    return sorted(tops)


def sync_from_here(client: Client, flow: Flow) -> None:
    """Sync a flow from the script or notebook that holds it."""
    script = getattr(sys.modules["__main__"], "__file__", "")
    here = os.getcwd()
    own = script.endswith(".py") and _is_project(script)
    folder = os.path.dirname(os.path.abspath(script)) if own else here
    Declared(flow, here, folder, "__main__").send(client)


def find_flows(targets: Iterable[str]) -> tuple[list[Declared], dict[str, str]]:
    """The flows in some folders, files or modules, and why some files gave none."""
    flows: dict[str, Declared] = {}
    failures: dict[str, str] = {}
    for target in targets:
        path = _locate(target)
        root = _root_of(path)
        snapshot = _tree(root, (".",)).read()
        sources = {f"{root}/{p}": snapshot.contents[d] for p, d in snapshot.files.items()}
        modules, broken = declaring_modules(sources, path)
        failures |= broken
        packaged = {file: module.has_relative_imports for file, module in modules.items()}
        if os.path.isfile(path) and path not in broken:
            packaged.setdefault(path, False)  # a file that is named is imported, whatever it holds
        by_folder: dict[str, dict[str, str]] = {}
        for file, in_package in packaged.items():
            folder, name = import_name(file, root, in_package=in_package)
            by_folder.setdefault(folder, {})[file] = name
        for folder, names in by_folder.items():
            with _importing_from([folder, root, f"{root}/src"]):
                for file, name in names.items():
                    try:
                        for declared in _import_flows(name, root):
                            _add(flows, declared)
                    except (Exception, SystemExit) as error:
                        failures[file] = _explain(error)
    return list(flows.values()), failures


def _add(flows: dict[str, Declared], declared: Declared) -> None:
    other = flows.setdefault(declared.name, declared)
    if other.document != declared.document or other._origin != declared._origin:
        del flows[declared.name]
        raise SyncError(
            f"It declares a flow '{declared.name}', and so does {other.module}. Rename one."
        )


def _import_flows(module: str, root: str) -> list[Declared]:
    flows: list[Flow] = []
    Flow.declared = flows
    try:
        importlib.import_module(module)
    finally:
        Flow.declared = None
    return [Declared(flow, root, root, module) for flow in flows]


@contextmanager
def _importing_from(folders: list[str]) -> Iterator[None]:
    """Import as a script there would, and leave nothing behind for a local engine to inherit."""
    path, environment, cwd = sys.path[:], dict(os.environ), os.getcwd()
    modules, bytecode = dict(sys.modules), sys.dont_write_bytecode
    sys.path[:0], sys.dont_write_bytecode = folders, True
    for name in {
        file.removesuffix(".py") for file in os.listdir(folders[0]) if file.endswith(".py")
    }:
        if name not in ("fluksio", "__main__", *sys.builtin_module_names):
            sys.modules.pop(name, None)  # the project's `select.py` wins, as it will in a runner
    os.chdir(folders[1])
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        for name in _project_modules().keys() - modules.keys():
            del sys.modules[name]
        sys.modules.update(modules)
        sys.path[:], sys.dont_write_bytecode = path, bytecode
        os.chdir(cwd)
        if os.environ != environment:
            os.environ.clear()
            os.environ.update(environment)


def _locate(target: str) -> str:
    """The file or folder that a path or a module's name means."""
    bases = [".", "src", *sys.path] if "/" not in target else []
    dotted = [os.path.join(base, *target.split(".")) for base in bases]
    for path in [target, *(path + suffix for path in dotted for suffix in ("", ".py"))]:
        if os.path.isdir(path) or (path.endswith(".py") and os.path.isfile(path)):
            return os.path.abspath(path)
    raise SyncError(f"There is no folder, Python file or module '{target}' to sync.")


def _root_of(path: str) -> str:
    """The project's root: the working directory, unless a folder elsewhere is its own project."""
    here = os.getcwd()
    folder = path if os.path.isdir(path) else os.path.dirname(path)
    base, _ = import_name(f"{folder}/module.py", here)
    plain_folder = base == path and os.path.basename(path) != "src"
    if not plain_folder and (folder + "/").startswith(here.rstrip("/") + "/"):
        return here
    return os.path.dirname(base) if os.path.basename(base) == "src" else base


def _explain(error: BaseException) -> str:
    import traceback

    if isinstance(error, SyncError):
        return str(error)
    frames = [f for f in traceback.extract_tb(error.__traceback__) if os.path.isfile(f.filename)]
    ours = os.path.dirname(os.path.dirname(__file__)) + "/"
    theirs = [f for f in frames if _is_project(f.filename) and not f.filename.startswith(ours)]
    place = f" ({os.path.relpath(theirs[-1].filename)}, line {theirs[-1].lineno})" if theirs else ""
    return f"{type(error).__name__}: {error}{place}"
