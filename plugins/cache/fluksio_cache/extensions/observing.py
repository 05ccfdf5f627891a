"""Observes the files, folders and variables that code uses, and reports them for each call.

What happens while a module is imported belongs to that module, and so to every call that uses
it. What happens later belongs to the call, whose process is then not shared with another node:
it may hold on to what it read.
"""

from __future__ import annotations

import json
import os
import re
import sys
import time
from collections.abc import Callable
from typing import Any

from fluksio_cache.extensions import importing, stamps
from fluksio_core.runtime import runner

Seen = dict[tuple[str, str], Any]
"""By kind and name, the state at first sight. docs/cache.md describes the kinds."""

# Code that looks at files on the interpreter's behalf, not the node's.
MACHINERY = re.compile(
    r"/(linecache|inspect)\.py|importlib.metadata|pkg_resources|zipimport|<fluksio"
)
OURS = ("<frozen", "<fluksio", runner.__file__)
IMPORT_STEPS = ("_find_spec", "_find_and_load_unlocked", "_load_unlocked", "get_code")
FOR_THE_CALLER = ("watched", "iter_modules")
HOME = os.path.expanduser("~")
CACHE_VARIABLES = ["MPLCONFIGDIR", "HF_HOME", "TORCH_HOME"]
CACHE_VARIABLES += [f"{library}_CACHE_DIR" for library in ("NUMBA", "TRITON", "TORCHINDUCTOR")]
LIBRARY_CACHES = tuple(
    folder.rstrip("/") + "/"
    for folder in [f"{HOME}/.{name}" for name in ("nv", "triton", "keras", "matplotlib", "cupy")]
    + list(map(os.getenv, CACHE_VARIABLES))
    if folder
)
# People keep data in these too, so only the folders of libraries are passed over.
SHARED_CACHES = (os.getenv("XDG_CACHE_HOME"), f"{HOME}/.cache", f"{HOME}/Library/Caches")
NAMED_OTHERWISE = ("", "huggingface", "torch_extensions", "fontconfig")
LIBRARY_SCRATCH = re.compile(r"/(torchinductor_|joblib_memmapping_|pymp-|sem\.|torch_shm|psm_)")
STANDARD = getattr(sys, "stdlib_module_names", ())
WORDS = re.compile(r"""[^\s'"`=<>|;&()]+""")
RUN_AS_MODULE = re.compile(r"\s-m\s+([\w.]+)")
EXPANDED = re.compile(r"\$\{?([A-Za-z_]\w*)")

on_import: dict[str, Seen] = {}
in_call: Seen = {}
temporary: set[str] = set()
call: dict[str, Any] = {}
started_ns = born_ns = 0
forked = False
live = False  # a live node is never cached, and its process would gather sightings for ever
from_template: list[tuple[str, Any]] = []


def caller(frame: Any) -> tuple[str, Any]:
    """Who is behind an access: "project", "library" or "python", and in which frame."""
    while frame:
        file = frame.f_code.co_filename
        if not (runner.is_library(file) or file.startswith(OURS)):
            return "project", frame
        name = frame.f_code.co_name
        if name in IMPORT_STEPS or (MACHINERY.search(file) and name not in FOR_THE_CALLER):
            break
        if "-packages/" in file and file != runner.__file__:
            return "library", frame
        frame = frame.f_back
    # With no frame left it is a thread pool's worker, or a function of the runner.
    return "python" if frame else "library", frame


def owners(frame: Any) -> list[Seen]:
    """The module that is being imported and the project's modules at work for it; else the call."""
    scopes: list[str] = []
    while frame:
        names = frame.f_globals
        name = str(names.get("__name__"))
        spec = names.get("__spec__") if frame.f_code.co_name == "<module>" else None
        if getattr(spec, "_initializing", False) and not forked:
            return [
                on_import.setdefault(scope, {}) for scope in (*scopes, importing.scope_of(name))
            ]
        scopes += [name] * (name in importing.project)
        frame = frame.f_back
    return [in_call]


def record(kind: str, name: str, frame: Any, state: Callable[[str], Any]) -> None:
    for seen in owners(frame):
        if kind == "write" and seen is not in_call:
            kind = "append"  # a file opened at import is a log, which later nodes go on with
        if (kind, name) in seen or (kind in ("read", "look") and ("write", name) in seen):
            continue
        seen[kind, name] = value = state(name)
        if forked:
            tell_parent([kind, name, value])


def tell_parent(sighting: list[Any]) -> None:
    if call:
        os.makedirs(call["scratch"], exist_ok=True)
        with open(call["sightings"], "ab", buffering=0) as file:
            file.write(json.dumps(sighting).encode() + b"\n")


def settled_stamp(path: str) -> Any:
    found = stamps.stamp(path)
    if isinstance(found, list) and found[stamps.CHANGED] < started_ns:
        wait = stamps.settled_at(found[stamps.CHANGED]) - time.time_ns()
        if wait > 0:
            time.sleep(wait / 1e9)
            return stamps.stamp(path)
    return found


def absolute(path: Any) -> str | None:
    try:
        name = os.fsdecode(path)
        # Through a link, `..` leads elsewhere than its spelling says.
        return os.path.join(os.getcwd(), name) if ".." in name else os.path.abspath(name)
    except (TypeError, OSError):  # a descriptor, or the working directory is gone
        return None


def is_data(path: str) -> bool:
    if runner.is_library(path + "/") or stamps.is_system(path) or "/__pycache__" in path:
        return False
    if call and stamps.is_engines(path, call["home"], call["cwd"]):
        return False
    while temporary and path:
        if path in temporary:
            return False
        path = path.rpartition("/")[0]
    return True


def see(kind: str, given: Any, frame: Any, state: Callable[[str], Any] = settled_stamp) -> None:
    path = None if live else absolute(given)
    if path is None or not is_data(path):
        return
    who, frame = caller(frame)
    if who == "project" or (who == "library" and not is_library_cache(path)):
        record(kind, path, frame, state)
        if kind == "write" and call:
            runner.notify("file_written", path, call)


def is_library_cache(path: str) -> bool:
    in_project = bool(call) and call["cwd"] != HOME and path.startswith(call["cwd"] + "/")
    if in_project:
        return False
    if f"{path}/".startswith(LIBRARY_CACHES) or LIBRARY_SCRATCH.search(path):
        return True
    shared = next((f for f in SHARED_CACHES if f and f"{path}/".startswith(f"{f}/")), None)
    if shared is None:
        return False
    owner = path[len(shared) + 1 :].partition("/")[0]
    return owner in NAMED_OTHERWISE or bool(importing.library_file(owner.replace("-", "_")))


def on_open(frame: Any, path: Any, mode: Any, flags: int) -> None:
    if flags & os.O_ACCMODE != os.O_WRONLY and not flags & (os.O_TRUNC | os.O_EXCL):
        see("read", path, frame)
    if flags & os.O_ACCMODE != os.O_RDONLY and stamps.stamp(absolute(path) or "") != stamps.FOLDER:
        see("append" if flags & os.O_APPEND else "write", path, frame, stamps.stamp)


def on_change(kind: str, *positions: int) -> Callable[..., None]:
    def handle(frame: Any, *arguments: Any) -> None:
        relative_to_descriptor = len(arguments) > 1 and arguments[-1] not in (-1, None)
        for position in positions:
            if not relative_to_descriptor or os.path.isabs(arguments[position]):
                see(kind, arguments[position], frame, stamps.stamp)

    return handle


def on_command(frame: Any, command: Any, folder: Any = None) -> None:
    """Another program reads unseen, so whatever its arguments name counts as read."""
    single = isinstance(command, (str, bytes, os.PathLike))
    arguments = [os.fsdecode(argument) for argument in ([command] if single else command)]
    who, origin = caller(frame)
    texts = [" ".join(arguments)]
    words: set[str] = set()
    while texts:
        text = texts.pop()
        modules = [name.replace(".", "/") for name in RUN_AS_MODULE.findall(text)]
        scripts = [module + end for module in modules for end in (".py", "/__main__.py")]
        for word in {*arguments, *scripts, *WORDS.findall(text)} - words:
            words.add(word)
            path = os.path.join(os.fsdecode(folder or ""), word)
            if len(word) < 1000 and word.strip("./") and stamps.stamp(path) != stamps.MISSING:
                see("named", path, frame)
                texts += [stamps.short_text(path)] if word.endswith((".sh", ".bash")) else []
            elif len(word) < 200 and who == "project" and re.fullmatch(r"[\w./-]+", word):
                see("look", path, frame)
        for name in EXPANDED.findall(text) if who == "project" else ():
            record("variable", name, origin, lambda name: None)


def on_database(frame: Any, database: Any) -> None:
    path = os.fsdecode(database)
    path = path[5:].partition("?")[0] if path.startswith("file:") else path
    if path and path != ":memory:":
        see("read", path, frame)
        see("look", f"{path}-wal", frame)


def on_import_event(frame: Any, name: str, file: Any, *rest: Any) -> None:
    if file and not runner.is_library(file):  # a compiled module of the project
        on_import.setdefault(importing.scope_of(name), {})["read", file] = stamps.stamp(file)
    elif forked and not file and "." not in name and name not in STANDARD:
        tell_parent(["library", name, None])


HANDLERS: dict[str, Callable[..., None]] = {
    "open": on_open,
    "os.listdir": lambda frame, path: see("list", path or ".", frame, stamps.names),
    "os.scandir": lambda frame, path: see("list", path or ".", frame, stamps.names),
    "os.mkdir": on_change("mkdir", 0),
    "os.remove": on_change("write", 0),
    "os.rmdir": on_change("write", 0),
    "os.rename": on_change("write", 0, 1),
    "os.link": on_change("write", 1),
    "os.symlink": on_change("write", 1),
    "os.truncate": lambda frame, path, size: see("write", path, frame, stamps.stamp),
    "tempfile.mkstemp": lambda frame, path: temporary.add(absolute(path) or ""),
    "tempfile.mkdtemp": lambda frame, path: temporary.add(absolute(path) or ""),
    "subprocess.Popen": lambda frame, program, command, cwd, env: on_command(frame, command, cwd),
    "os.system": on_command,
    "sqlite3.connect": on_database,
    "ctypes.dlopen": lambda frame, name: see("look", name if "/" in str(name) else None, frame),
    "import": on_import_event,
}


def audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in HANDLERS and not live:
        try:
            HANDLERS[event](sys._getframe(1), *arguments)
        except (TypeError, ValueError, OSError):  # odd arguments are for the real call to refuse
            return


class Looking:
    """`os.stat` and its like raise no audit event. An object, so that classes do not bind it."""

    __module__ = "os"

    def __init__(self, name: str, kind: str, state: Callable[[str], Any]) -> None:
        self.__name__, self.__wrapped__ = name, getattr(os, name)
        self._kind, self._state = kind, state
        for supported in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            supported.update([self] * (self.__wrapped__ in supported))
        setattr(os, name, self)

    def __call__(self, path: Any, *arguments: Any, **options: Any) -> Any:
        if options.get("dir_fd") is None:
            see(self._kind, path, sys._getframe(1), self._state)
        return self.__wrapped__(path, *arguments, **options)

    def __reduce__(self) -> str:
        return self.__name__


class NotFound:
    """The last finder, which hears of each module that no other has."""

    @staticmethod
    def find_spec(name: str, path: Any, target: Any = None) -> None:
        frame: Any = sys._getframe(1)
        while frame.f_back and frame.f_code.co_filename.startswith(("<frozen", "<fluksio")):
            frame = frame.f_back
        who, frame = caller(frame)
        if path is None and who != "python":
            record("library", name, frame, lambda name: None)
        for folder in path or sys.path if who == "project" else ():
            base = f"{folder or '.'}/{name.rpartition('.')[2]}"
            see("look", base, frame)
            see("module", f"{base}.py", frame)


def watch_variables() -> None:
    environment: Any = type(os.environ)
    get, iterate = environment.__getitem__, environment.__iter__

    def see_variable(name: Any) -> None:
        who, frame = caller(sys._getframe(2))
        if who == "project" and isinstance(name, (str, bytes)):
            record("variable", os.fsdecode(name), frame, lambda name: None)

    def watched_get(self: Any, name: Any) -> Any:
        see_variable(name)
        return get(self, name)

    def watched_iterate(self: Any) -> Any:
        see_variable("")
        return iterate(self)

    environment.__getitem__, environment.__iter__ = watched_get, watched_iterate


def preload(frame: dict[str, Any]) -> None:
    in_call.clear()
    seen = (item for scope in on_import.values() for item in scope.items())
    from_template[:] = [(path, state) for (kind, path), state in seen if kind in ("read", "look")]


def in_forked_child() -> None:
    global forked
    forked = bool(call)


def before_load(frame: dict[str, Any]) -> None:
    global call, started_ns, born_ns, live
    if live := "lasting" in frame:
        return
    started_ns = time.time_ns()
    born_ns = born_ns or started_ns
    # In the frame itself, so that the interpreters that the node spawns have it too.
    frame.setdefault("sightings", f"{frame['scratch']}/sightings-{os.getpid()}-{started_ns}")
    call = frame
    in_call.clear()
    temporary.clear()


def spawned(frame: dict[str, Any]) -> None:
    before_load(frame)
    in_forked_child()


def module_loaded(name: str, path: str, digest: str) -> None:
    if forked:
        tell_parent(["loaded", path, digest])


def before_call(frame: dict[str, Any]) -> None:
    while from_template:
        path, state = from_template.pop()
        if stamps.stamp(path) != state:
            raise runner.StaleTemplate


def report(frame: dict[str, Any]) -> dict[str, Any]:
    if not call or not stamps.access(call["cwd"], os.F_OK):
        return {}  # the call never began, or it ran without its project
    if stamps.access(call["sightings"], os.F_OK):
        with open(call["sightings"], "rb") as file:
            for kind, name, state in (json.loads(x) for x in file if x.endswith(b"\n")):
                in_call.setdefault((kind, name), state)
    seen = dict(in_call)
    modules = [(path, digest) for (kind, path), digest in seen.items() if kind == "loaded"]
    for scope in importing.reached():
        seen.update(on_import.get(scope, ()))
        if scope in importing.project:
            modules.append(importing.project[scope])
        elif file_name := importing.library_file(scope):
            seen["library", scope] = file_name
    sightings = [[kind, name, state] for (kind, name), state in seen.items()]
    more = {"since": started_ns, "born": born_ns, "temporary": list(temporary)}
    return {"seen": sightings, "modules": modules, "spent": bool(in_call), **more}


for function_name in ("stat", "lstat", "access"):
    Looking(function_name, "look", settled_stamp)
Looking("readlink", "link", stamps.target)
watch_variables()
sys.meta_path.append(NotFound)
os.register_at_fork(after_in_child=in_forked_child)
sys.addaudithook(audit)
