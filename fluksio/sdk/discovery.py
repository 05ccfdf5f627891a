"""Finds the modules that declare flows by reading them, since importing a script would run it."""

import ast
import os
import re
import warnings
from collections.abc import Iterator

NOT_SEARCHED = re.compile(r"(^|/)(tests?/|build/|dist/|test_[^/]*$|[^/]*_test\.py$|conftest\.py$)")
MENTIONS_FLOW = re.compile(rb"\bFlow\b")


class Module:
    def __init__(self, path: str, source: bytes) -> None:
        with warnings.catch_warnings(action="ignore"):
            self.tree = ast.parse(source, path)
        imports = [n for n in ast.walk(self.tree) if isinstance(n, ast.ImportFrom)]
        self.has_relative_imports = any(statement.level for statement in imports)
        self._imported = {a.asname or a.name: (n, a.name) for n in imports for a in n.names}
        self._knows_fluksio = b"fluksio" in source

    def _calls(self, node: ast.AST, *, on_import: bool) -> Iterator[str]:
        """The names that are called, as they were before `import ... as`."""
        if on_import and isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)):
            return
        children = list(ast.iter_child_nodes(node))
        if on_import and isinstance(node, ast.If) and _is_main_guard(node.test):
            children = list(node.orelse)
        if isinstance(node, ast.Call):
            name = getattr(node.func, "id", None) or getattr(node.func, "attr", "")
            statement, name = self._imported.get(name, (None, name))
            source = (statement.module or "") if statement else "fluksio" * self._knows_fluksio
            if name != "Flow" or source.partition(".")[0] == "fluksio":  # not another tool's Flow
                yield name
        for child in children:
            yield from self._calls(child, on_import=on_import)

    def factories(self, makers: set[str]) -> set[str]:
        """This module's functions that call one of `makers`."""
        functions = (n for n in self.tree.body if isinstance(n, ast.FunctionDef))
        return {f.name for f in functions if makers & set(self._calls(f, on_import=False))}

    def declares(self, makers: set[str]) -> bool:
        return not makers.isdisjoint(self._calls(self.tree, on_import=True))


def _is_main_guard(test: ast.expr) -> bool:
    return ast.unparse(test) in ("__name__ == '__main__'", "'__main__' == __name__")


def declaring_modules(
    sources: dict[str, bytes], top: str
) -> tuple[dict[str, Module], dict[str, str]]:
    """The modules under `top` that make a Flow when imported, and why some could not be read."""
    modules: dict[str, Module] = {}
    broken: dict[str, str] = {}
    makers, pattern = {"Flow"}, MENTIONS_FLOW
    searched = {
        path: source
        for path, source in sources.items()
        if not NOT_SEARCHED.search(os.path.relpath(path, top))
    }
    while True:
        for path, source in searched.items():
            if path not in modules and pattern.search(source):
                try:
                    modules[path] = Module(path, source)
                except (SyntaxError, ValueError, RecursionError) as error:
                    if b"fluksio" in source and b"Flow(" in source:
                        broken[path] = f"{type(error).__name__}: {error}"
        found = {name for module in modules.values() for name in module.factories(makers)}
        if found <= makers:
            break
        makers |= found
        pattern = re.compile(rb"\b(%b)\b" % "|".join(makers).encode())

    def under_top(path: str) -> bool:
        return path == top or path.startswith(top.rstrip("/") + "/")

    declaring = {p: m for p, m in sorted(modules.items()) if under_top(p) and m.declares(makers)}
    return declaring, {path: error for path, error in broken.items() if under_top(path)}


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
