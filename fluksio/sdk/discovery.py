"""Finds the modules that declare flows by reading them, since importing a script would run it."""

import ast
import os
import re
import warnings
from collections.abc import Collection, Iterator

NOT_SEARCHED = re.compile(r"(^|/)(tests?/|build/|dist/|test_[^/]*$|[^/]*_test\.py$|conftest\.py$)")
FLOW = ("fluksio.Flow", "fluksio.sdk.declare.Flow")

Makers = dict[str, set[str]]
"""The names that give a Flow when they are called, each with the files that have it."""


class Module:
    def __init__(self, path: str, source: bytes, project: Collection[str]) -> None:
        with warnings.catch_warnings(action="ignore"):
            self._tree = ast.parse(source, path)
        self._path, self._project = path, project
        self.has_relative_imports = False
        self._imported: dict[str, str] = {}
        self._starred: list[str] = []
        for statement in ast.walk(self._tree):
            if isinstance(statement, ast.Import):
                for alias in statement.names:
                    first = alias.name.partition(".")[0]
                    self._imported[alias.asname or first] = alias.name if alias.asname else first
            elif isinstance(statement, ast.ImportFrom):
                self.has_relative_imports |= bool(statement.level)
                prefix = f"{statement.module}." if statement.module else ""
                for alias in statement.names:
                    if alias.name == "*":
                        self._starred.append(prefix)
                    else:
                        self._imported[alias.asname or alias.name] = prefix + alias.name

    def _is_maker(self, dotted: str, makers: Makers) -> bool:
        """By where the name comes from, since any script may have a `main` or a `build`."""
        first, dot, rest = dotted.partition(".")
        if first in self._imported:
            return self._imports_maker(self._imported[first] + dot + rest, makers)
        starred = (self._imports_maker(prefix + dotted, makers) for prefix in self._starred)
        return self._path in makers.get(dotted, ()) or any(starred)

    def _imports_maker(self, dotted: str, makers: Makers) -> bool:
        module, _, name = dotted.rpartition(".")
        if dotted in FLOW or name not in makers:
            return dotted in FLOW
        stem = "/" + module.replace(".", "/") if module else ""
        endings = (f"{stem}.py", f"{stem}/__init__.py")
        beside = [
            f for f in (os.path.dirname(self._path) + e for e in endings) if f in self._project
        ]
        return any(file in beside if beside else file.endswith(endings) for file in makers[name])

    def _makes(self, node: ast.AST, makers: Makers, *, on_import: bool) -> bool:
        return any(self._is_maker(name, makers) for name in _calls(node, on_import=on_import))

    def makers(self, known: Makers) -> Iterator[str]:
        """This module's functions that call a known maker, and the makers that it passes on."""
        for node in self._tree.body:
            if isinstance(node, ast.FunctionDef) and self._makes(node, known, on_import=False):
                yield node.name
        yield from (name for name in [*self._imported, *known] if self._is_maker(name, known))

    def declares(self, makers: Makers) -> bool:
        return self._makes(self._tree, makers, on_import=True)


def _calls(top: ast.AST, *, on_import: bool) -> Iterator[str]:
    """The dotted names that are called."""
    pending = [top]
    while pending:
        node = pending.pop()
        if on_import and isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)):
            continue
        guard = on_import and isinstance(node, ast.If) and _is_main_guard(node.test)
        pending += getattr(node, "orelse", ()) if guard else ast.iter_child_nodes(node)
        if isinstance(node, ast.Call):
            called, attributes = node.func, ""
            while isinstance(called, ast.Attribute):
                attributes = f".{called.attr}{attributes}"
                called = called.value
            if isinstance(called, ast.Name):
                yield called.id + attributes


def _is_main_guard(test: ast.expr) -> bool:
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And):
        return any(map(_is_main_guard, test.values))
    return ast.unparse(test) in ("__name__ == '__main__'", "'__main__' == __name__")


def lies_in(path: str, top: str) -> bool:
    return path == top or path.startswith(top.rstrip("/") + "/")


def _is_wanted(path: str, top: str) -> bool:
    """Whether it lies in `top`, but not in an earlier run's code that `checkout` wrote there."""
    if not lies_in(path, top):
        return False
    while (path := os.path.dirname(path)) != top and lies_in(path, top):
        if os.path.exists(f"{path}/.run/run.json"):
            return False
    return True


def declaring_modules(
    sources: dict[str, bytes], top: str
) -> tuple[dict[str, Module], dict[str, str]]:
    """The modules under `top` that make a Flow when imported, and why some could not be read."""
    modules: dict[str, Module] = {}
    broken: dict[str, str] = {}
    makers: Makers = {"Flow": set()}
    unread = {p for p in sources if not NOT_SEARCHED.search(os.path.relpath(p, top))}
    while True:
        mentions = re.compile(rb"\b(%b)\b" % "|".join(makers).encode()).search
        for path in [path for path in unread if mentions(sources[path])]:
            unread.remove(path)
            try:
                modules[path] = Module(path, sources[path], sources)
            except (SyntaxError, ValueError, RecursionError) as error:
                if b"fluksio" in sources[path] and b"Flow(" in sources[path]:
                    broken[path] = f"{type(error).__name__}: {error}"
        found = [(name, path) for path, module in modules.items() for name in module.makers(makers)]
        if all(path in makers.get(name, ()) for name, path in found):
            break
        for name, path in found:
            makers.setdefault(name, set()).add(path)
    declaring = {
        p: m for p, m in sorted(modules.items()) if m.declares(makers) and _is_wanted(p, top)
    }
    return declaring, {path: broken[path] for path in sorted(broken) if _is_wanted(path, top)}


def import_name(path: str, root: str, *, in_package: bool = False) -> tuple[str, str]:
    """The folder from which a file is imported, and the module's name there."""
    folder = os.path.dirname(path)
    while os.path.exists(f"{folder}/__init__.py") and folder != os.path.dirname(folder):
        folder = os.path.dirname(folder)
    if in_package and folder == os.path.dirname(path):  # a package without __init__.py
        bases = (base for base in (f"{root}/src", root) if folder.startswith(base + "/"))
        folder = next(bases, os.path.dirname(folder))
    name = os.path.relpath(path, folder).removesuffix(".py").removesuffix("/__init__")
    return folder, name.replace("/", ".")
