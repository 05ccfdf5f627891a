"""Loads a node's function, and makes imports of project modules execute the frozen bytes."""

from __future__ import annotations

import gc
import hashlib
import importlib.machinery
import importlib.util
import json
import linecache
import marshal
import os
import sys
import types
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from fluksio_core.runtime import runner

Frame = dict[str, Any]
Loader = importlib.machinery.SourceFileLoader
installed_code = Loader.get_code
BYTECODE = f"{importlib.util.MAGIC_NUMBER.hex()}-{sys.flags.optimize}"

frozen: dict[str, str] = {}  # digests by path
folders: set[str] = set()
sources: dict[str, bytes] = {}  # what was loaded, by path, until `warming` has looked at it
loaded: list[str] = []
kept: dict[str, Callable[..., Any]] = {}  # the functions of live nodes, with their globals
blobs = ""


def read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()


def compiled(path: str, source: bytes, key: str) -> types.CodeType:
    """Bytecode by a key of path and content. Python's cache goes by second, and can be stale."""
    sources[path] = source
    cached = f"{blobs}/{key}.{BYTECODE}.pyc"
    code: types.CodeType
    try:
        code = marshal.loads(read(cached))
    except (OSError, EOFError, ValueError):
        code = compile(source, path, "exec", dont_inherit=True)
        with suppress(OSError):
            with open(f"{cached}.{os.getpid()}", "wb") as file:
                marshal.dump(code, file)
            os.replace(file.name, cached)
    return code


def get_code(loader: Loader, name: str) -> types.CodeType | None:
    path = os.path.abspath(loader.path)
    if path not in frozen and runner.is_library(path):
        runner.notify("library_loading", name, path)
        return installed_code(loader, name)
    source = read(f"{blobs}/{frozen[path]}" if path in frozen else path)
    loaded.append(name)
    digest = frozen.get(path) or hashlib.sha256(source).hexdigest()
    runner.notify("module_loaded", name, path, digest)
    with suppress(SyntaxError, UnicodeError):  # compiling says it better
        lines = [line + "\n" for line in importlib.util.decode_source(source).split("\n")]
        linecache.cache[path] = (len(source), None, lines, path)
    return compiled(path, source, hashlib.sha256(os.fsencode(path + digest)).hexdigest())


class FrozenFolder:
    """Finds the modules of one folder as they were frozen, even if they have since been deleted."""

    def __init__(self, folder: str) -> None:
        self.folder = os.path.abspath(folder)
        if self.folder not in folders:
            raise ImportError
        machinery = importlib.machinery
        self.disk = machinery.FileFinder(
            self.folder,
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (Loader, machinery.SOURCE_SUFFIXES),
        )
        self.invalidate_caches = self.disk.invalidate_caches

    def find_spec(self, name: str, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        base = os.path.join(self.folder, name.rpartition(".")[2])
        spec = self.disk.find_spec(name)
        if spec and isinstance(spec.loader, importlib.machinery.ExtensionFileLoader):
            return spec
        for path in (f"{base}/__init__.py", f"{base}.py"):
            if path in frozen:
                return importlib.util.spec_from_file_location(name, path)
        if spec is None and base in folders:
            spec = importlib.machinery.ModuleSpec(name, None, is_package=True)
            spec.submodule_search_locations = [base]
        return spec

    def iter_modules(self, prefix: str = "") -> Iterator[tuple[str, bool]]:
        import pkgutil

        yield from pkgutil.iter_importer_modules(self.disk, prefix)  # type: ignore[attr-defined]


def enter(project: Frame) -> None:
    global blobs
    blobs, root = project["blobs"], project["root"]
    Loader.get_code = get_code  # type: ignore[method-assign,assignment]
    sys.path.append(project["nodes"])
    if not project["snapshot"]:
        return
    for relative, digest in json.loads(read(f"{blobs}/{project['snapshot']}")).items():
        path = f"{root}/{relative}"
        frozen[os.path.normpath(path) if relative[0] == "." or root == "/" else path] = digest
    for folder in {path.rpartition("/")[0] for path in frozen}:
        while folder and folder not in folders:
            folders.add(folder)
            folder = folder.rpartition("/")[0]
    import_path = [os.path.normpath(f"{root}/{folder}") for folder in project["import_path"]]
    sys.path[:0] = import_path
    sys.path_hooks.insert(0, FrozenFolder)
    for folder in folders.intersection(sys.path_importer_cache):
        del sys.path_importer_cache[folder]
    unshadow(import_path)


def unshadow(import_path: list[str]) -> None:
    """Let the project's `datasets.py` or `signal.py` win over a module that is already loaded."""
    parts = (path.removesuffix(".py").removesuffix("/__init__").rpartition("/") for path in frozen)
    names = {name for folder, _, name in parts if folder in import_path and name in sys.modules}
    names -= {"fluksio", "__main__", "os", "io", "abc", "site", *sys.builtin_module_names}
    for module in (
        [name for name in sys.modules if name.partition(".")[0] in names] if names else ()
    ):
        del sys.modules[module]


def before_load(call: Frame) -> None:
    if "project" in call:
        enter(call["project"])
    try:
        os.chdir(call["cwd"])
    except FileNotFoundError:  # moved during the run, which a script survives too
        os.makedirs(call["scratch"], exist_ok=True)
        os.chdir(call["scratch"])


def spawned(call: Frame) -> None:
    enter(call["project"])


def load(call: Frame) -> Callable[..., Any]:
    if "lasting" not in call:
        return load_afresh(call)
    if call["key"] not in kept:
        kept[call["key"]] = load_afresh(call)
    return kept[call["key"]]


def load_afresh(call: Frame) -> Callable[..., Any]:
    if call["pickle"]:
        return unpickle(call["pickle"])
    path = call["file"]
    name = path.rpartition("/")[2].removesuffix(".py")
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = path
    loaded.append(name)
    exec(compiled(path, call["source"].encode(), call["key"]), vars(module))
    function: Callable[..., Any] | None = vars(module).get("process")
    if not callable(function):
        raise runner.NodeError("The node's source defines no function `process`. Add one.")
    return function


def unpickle(pickled: Frame) -> Callable[..., Any]:
    import pickle

    python = "{}.{}".format(*sys.version_info)
    if pickled["python"] != python:
        raise runner.NodeError(
            f"The node was pickled on Python {pickled['python']}, and would run on {python}. "
            "Use one version for both, or move the function to a module."
        )
    if pickled["library"]:
        sys.path.insert(0, pickled["library"])
    path = f"{blobs}/{pickled['digest']}"
    sources[path] = read(path)
    function: Callable[..., Any] = pickle.loads(sources[path])
    names = getattr(function, "__globals__", {})
    if names.get("__name__") == "__main__":
        # multiprocessing looks up the script's other functions there.
        vars(sys.modules["__main__"]).update(names)
    return function


def exiting() -> None:
    """Let go of the project's globals, so that the files that they hold are flushed."""
    for name in reversed(["__main__", *loaded]):
        names = getattr(sys.modules.get(name), "__dict__", {})
        for key in reversed(list(names)):
            names[key] = None
    gc.collect()
