"""Imports the modules that declare flows, and takes the flows that they make."""

import importlib
import os
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout

from fluksio.errors import SyncError
from fluksio.sdk.declare import Flow, Made
from fluksio.sdk.discovery import declaring_modules, import_name, lies_in
from fluksio.sdk.sync import Declared, is_project, project_modules, project_tree

PROJECT_MARKS = (".git", "pyproject.toml", "setup.py", "setup.cfg")


def find_flows(targets: Iterable[str]) -> tuple[list[Declared], dict[str, str]]:
    """The flows in some folders, files or modules, and why some files gave none."""
    flows: dict[str, dict[str, Declared]] = {}  # by name, then by file
    failures: dict[str, str] = {}
    for path in map(_locate, targets):
        root, sources = _project_of(path)
        modules, broken = declaring_modules(sources, path)
        failures |= broken
        packaged = {file: module.has_relative_imports for file, module in modules.items()}
        if os.path.isfile(path) and path not in broken:
            # A file that is named is imported, whatever it holds.
            packaged.setdefault(path, b"\nfrom ." in b"\n" + sources.get(path, b""))
        by_folder: dict[str, dict[str, str]] = {}
        for file, in_package in packaged.items():
            folder, name = import_name(file, root, in_package=in_package)
            by_folder.setdefault(folder, {})[file] = name
        for folder, names in by_folder.items():
            folders = [folder, root, f"{root}/src"]
            with _own_logging(), _importing_from(folders), _collecting() as made:
                for file, name in names.items():
                    try:
                        for source, declared in _import_flows(name, root, made, packaged):
                            flows.setdefault(declared.name, {})[source] = declared
                    except (Exception, SystemExit) as error:
                        failures[file] = _explain(error)
    for name, (first, *others) in flows.items():
        for file in others:
            failures[file] = (
                f"It declares a flow '{name}', and so does {os.path.relpath(first)}. Rename one."
            )
    return [f for files in flows.values() if len(files) == 1 for f in files.values()], failures


def _import_flows(
    module: str, root: str, made: list[Made], awaited: Collection[str]
) -> list[tuple[str, Declared]]:
    """A module's flows with their files. Those of an `awaited` file are left for its own turn."""
    before = len(made)
    importlib.import_module(module)
    own = [entry for entry in made if entry.module == module]
    taken = own + [e for e in made[before:] if e.module != module and e.file not in awaited]
    names = [entry.flow.name for entry in own]
    for name in names:
        if names.count(name) > 1:
            raise SyncError(f"It declares two flows called '{name}'. Rename one.")
    return [(entry.file, Declared(entry.flow, root, root, entry.module)) for entry in taken]


@contextmanager
def _collecting() -> Iterator[list[Made]]:
    made: list[Made] = []
    Flow.declared = made
    try:
        yield made
    finally:
        Flow.declared = None


@contextmanager
def _importing_from(folders: list[str]) -> Iterator[None]:
    """Import as a script there would, and leave nothing behind for a local engine to inherit."""
    path, environment, cwd = sys.path[:], dict(os.environ), os.getcwd()
    modules, bytecode, words = dict(sys.modules), sys.dont_write_bytecode, sys.argv
    # No arguments, as in a runner: a module that parses them as it loads would get ours.
    sys.path[:0], sys.dont_write_bytecode, sys.argv = folders, True, ["fluksio"]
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
        for name in (project_modules().keys() | _bare_packages()) - modules.keys():
            del sys.modules[name]
        sys.modules.update(modules)
        sys.path[:], sys.dont_write_bytecode, sys.argv = path, bytecode, words
        os.chdir(cwd)
        if os.environ != environment:
            os.environ.clear()
            os.environ.update(environment)


@contextmanager
def _own_logging() -> Iterator[None]:
    """Undo a module's `logging.basicConfig`, or a local engine would write to the project's log."""
    logging = sys.modules.get("logging")  # too slow to import for this
    before = logging and (logging.root.handlers[:], logging.root.level)
    try:
        yield
    finally:
        if logging := sys.modules.get("logging"):
            logging.root.handlers[:], level = before or ([], logging.WARNING)
            logging.root.setLevel(level)


def _locate(target: str) -> str:
    """The file or folder that a path or a module's name means."""
    bases = [".", "src", *sys.path] if "/" not in target else []
    dotted = [os.path.join(base, *target.split(".")) for base in bases]
    for path in [target, *(path + suffix for path in dotted for suffix in ("", ".py"))]:
        if os.path.isdir(path) or (path.endswith(".py") and os.path.isfile(path)):
            return os.path.abspath(path)
    raise SyncError(f"There is no folder, Python file or module '{target}' to sync.")


def _bare_packages() -> set[str]:
    """The project's loaded packages that have no __init__.py."""
    attributes = {n: getattr(module, "__dict__", {}) for n, module in list(sys.modules.items())}
    return {
        name
        for name, known in attributes.items()
        if known.get("__file__", "") is None and any(map(is_project, known.get("__path__", ())))
    }


def _project_of(path: str) -> tuple[str, dict[str, bytes]]:
    """The root of the project that a file or folder belongs to, and the sources there."""
    folder = path if os.path.isdir(path) else os.path.dirname(path)
    if lies_in(folder, here := os.getcwd()):
        root = folder
        while root != here and not any(os.path.exists(f"{root}/{m}") for m in PROJECT_MARKS):
            root = os.path.dirname(root)
        sources = _sources(root)
        if root == folder or any(lies_in(file, folder) for file in sources):
            return root, sources
    # It lies elsewhere, or in a part of this project that is hidden or ignored.
    base, _ = import_name(f"{folder}/module.py", here)
    root = os.path.dirname(base) if os.path.basename(base) == "src" else base
    return root, _sources(root)


def _sources(root: str) -> dict[str, bytes]:
    snapshot = project_tree(root, (".",)).read()
    return {os.path.join(root, path): snapshot.contents[d] for path, d in snapshot.files.items()}


def _explain(error: BaseException) -> str:
    import traceback

    if isinstance(error, SyncError):
        return str(error)
    frames = [f for f in traceback.extract_tb(error.__traceback__) if os.path.isfile(f.filename)]
    ours = os.path.dirname(os.path.dirname(__file__)) + "/"
    theirs = [f for f in frames if is_project(f.filename) and not f.filename.startswith(ours)]
    place = f" ({os.path.relpath(theirs[-1].filename)}, line {theirs[-1].lineno})" if theirs else ""
    return f"{type(error).__name__}: {error}{place}"
