"""Learns which libraries a flow imports, and preloads them in its template.

Libraries read the environment as they are imported, so a template suits only code that sets the
same variables at the same places. That is summed up in a signature, which is compared once a
node's modules have loaded; on a mismatch the node starts over in a process with nothing preloaded.
"""

from __future__ import annotations

import hashlib
import importlib
import os
import re
import sys
from contextlib import suppress
from typing import Any

from fluksio_core.runtime import runner
from fluksio_node_python.extensions.loading import loaded, sources

Frame = dict[str, Any]
# An indented line that may set a variable: what it sets is not known until it is too late.
LATE_WRITE = re.compile(
    rb"^[ \t].*(?:environ(?:\[.*\] *\+?=[^=]|\.(?:update|setdefault|pop)\()|putenv\(|load_dotenv\()"
    rb"|(?<! in os\.)\benviron\b(?![\[.])"  # given another name, or passed on
    rb"|\x8c\x07environ\x94",  # the name as a pickled function holds it
    re.MULTILINE,
)

writes: list[tuple[str, str | None]] = []  # what the project set while loading; None unsets
places: list[str] = []
late_writers: dict[str, str] = {}
imports: dict[str, int] = {}  # not yet reported, each with the number of writes before it
packages: set[str] = set()
known: set[str] = set()
# Installing anything touches its folder; a library's first file shows an edit in place.
installed: dict[str, int | None] = {}
stat = os.stat  # as it is before another extension watches it
expected: str | None = None  # None while no library in this process could have been misled
loading = holds_project_code = False


def assign(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


def preload(frame: Frame) -> bool:
    """Import in the template. Returns False if a library pulled in project code."""
    global expected, holds_project_code
    before = set(sys.modules)
    for folder in sys.path:
        if folder.endswith("-packages"):
            installed.setdefault(folder, changed_at(folder))
    if "imports" in frame:
        expected = frame["signature"]
        with suppress(OSError):
            os.chdir(frame["cwd"])
        original = {name: os.environ.get(name) for name, _ in frame["writes"]}
        for phase, write in enumerate([None, *frame["writes"]]):
            if write:
                assign(*write)
            for name in [name for name, at in frame["imports"].items() if at == phase]:
                packages.add(name.partition(".")[0])
                with suppress(BaseException):  # the node that needs it will say what is wrong
                    importlib.import_module(name)
        for name, value in original.items():
            assign(name, value)
    known.update(sys.modules)
    for file in filter(None, map(file_of, packages - before)):
        if "-packages/" in file:
            installed[file] = changed_at(file)
    files = filter(None, map(file_of, sys.modules.keys() - before))
    holds_project_code |= not all(runner.is_library(file) for file in files)
    if holds_project_code:
        # A new interpreter is given this frame again, and would load that code unfrozen and unseen.
        frame.pop("imports", None)
    return not holds_project_code


def changed_at(file: str) -> int | None:
    try:
        return stat(file).st_ctime_ns
    except OSError:
        return None


def file_of(name: str) -> str | None:
    # Not getattr, which would make a lazy module load.
    try:
        spec = object.__getattribute__(sys.modules[name], "__spec__")
    except (AttributeError, KeyError):
        return None
    return spec.origin if spec and spec.has_location and spec.name == name else None


def note_imports() -> None:
    known.update(loaded[-1:])  # or each node's own module would mean going through them all
    if len(sys.modules) == len(known):
        return
    for name in [name for name in list(sys.modules) if name not in known]:
        known.add(name)
        package = name.partition(".")[0]
        safe = loading or not late_writers or package in packages
        if safe and runner.is_library(file_of(name) or "") and package != "fluksio":
            imports[name] = len(writes)
            packages.add(package)


def library_loading(name: str, path: str) -> None:
    """On a first run, have a template import a library at the same time as this process does."""
    call = runner.Call.current
    if expected is not None or call is None or "-packages/" not in path:
        return
    frame = sys._getframe()
    while frame.f_back:
        frame = frame.f_back
        if frame.f_code.co_name == "<module>" and "-packages/" in frame.f_code.co_filename:
            return  # another library is importing it, and will do so in the template
    note_sources()
    if not (writes or late_writers) and name.partition(".")[0] != "fluksio":
        call.tell(op="importing", name=name)


def note_write(name: bytes, value: bytes | None) -> None:
    stack, frame = [], sys._getframe(2)
    while frame.f_back:
        file = frame.f_code.co_filename
        if not (runner.is_library(file) or file.startswith(("<", runner.__file__))):
            stack.append(f"{file}:{frame.f_lineno}")
        elif frame.f_code.co_name == "<module>" and not stack and runner.is_library(file):
            return  # a library's own doing, which it repeats in the template
        frame = frame.f_back
    if stack and loading:
        note_imports()
        writes.append((os.fsdecode(name), None if value is None else os.fsdecode(value)))
        places.extend(stack[:-1] or stack)  # the outermost differs from node to node
    elif stack:
        note_imports()
        late_writers.setdefault(stack[0], "")


def started() -> None:
    putenv, unsetenv = os.putenv, os.unsetenv

    def watched_putenv(name: Any, value: Any) -> None:
        putenv(name, value)
        note_write(name, value)

    def watched_unsetenv(name: Any) -> None:
        unsetenv(name)
        note_write(name, None)

    os.putenv, os.unsetenv = watched_putenv, watched_unsetenv


def signature() -> str:
    writers = sorted(filter(None, late_writers.values()))
    if not (writes or writers):
        return ""
    return hashlib.sha256(repr((writes, places, writers)).encode()).hexdigest()


def before_load(call: Frame) -> None:
    global loading
    if "project" in call and any(changed_at(file) != at for file, at in installed.items()):
        raise runner.StaleTemplate
    for name, value in call["environment"].items():
        os.environ[name] = value
    loading = True


def spawned(call: Frame) -> None:
    """Teach no template from here, where the node's writes to the environment were not seen."""
    global expected
    expected = ""


def note_sources() -> None:
    while sources:
        path, source = sources.popitem()
        if b"env" in source and LATE_WRITE.search(source):
            late_writers[path] = hashlib.sha256(source).hexdigest()


def load_failed(call: Frame) -> None:
    """A misled library may be the very cause."""
    note_sources()
    if expected is not None and signature() != expected:
        raise runner.NeedsFreshProcess


def before_call(call: Frame) -> None:
    global loading
    note_sources()
    note_imports()
    loading = False
    if expected is not None and signature() != expected:
        raise runner.NeedsFreshProcess


def report(call: Frame) -> Frame:
    global expected, imports, loading
    complete = not loading  # after a failed load the signature says too little
    note_imports()
    learned, imports, loading, expected = imports, {}, False, signature()
    return {"signature": expected, "writes": writes, "imports": learned if complete else {}}
