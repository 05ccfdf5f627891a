"""What a module's source says without being run: its imports, definitions and string constants."""

import ast
import pickletools
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

ON_IMPORT = ""
MAX_PATH = 1000
# Calls that build a path or declare a flow, and so read nothing.
INERT = {"Path", "PurePath", "join", "dirname", "abspath", "resolve", "expanduser", "joinpath"}
INERT |= {"with_name", "str", "getLogger", "node", "use", "Flow", "Port", "dataclass", "cache"}


@dataclass
class Definition:
    strings: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)


@dataclass
class Outline:
    imports: set[tuple[int, str]] = field(default_factory=set)
    """Each a number of leading dots and a name that may be a module's."""
    definitions: dict[str, Definition] = field(default_factory=lambda: defaultdict(Definition))
    """By top-level name; under `ON_IMPORT`, whatever has an effect as the module loads."""


def outline_source(source: bytes, *, script: bool = False) -> Outline:
    outline = Outline()
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return outline  # its digest counts all the same, and whoever imports it fails
    for statement in tree.body:
        nodes = list(_walk(statement, script=script))
        for name in _defined_by(statement, nodes):
            definition = outline.definitions[name]
            for node in nodes:
                _take(node, definition, outline)
    return outline


def outline_pickle(pickled: bytes) -> Outline:
    """Any string in a pickle may be a module, a name or a path. Nothing is unpickled."""
    try:
        found = {text for _, text, _ in pickletools.genops(pickled) if isinstance(text, str)}
    except ValueError:
        found = set()
    strings = {text for text in found if len(text) < MAX_PATH and not text.endswith(".py")}
    return Outline({(0, text) for text in strings}, {ON_IMPORT: Definition(strings, strings)})


def _walk(statement: ast.stmt, *, script: bool) -> Iterator[ast.AST]:
    """Every node but docstrings, the node's own declaration, and a module's main guard."""
    pending: list[ast.AST] = [statement]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.If) and not script and _is_main_guard(node.test):
            pending += node.orelse
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            yield node
            declarations = [d for d in getattr(node, "decorator_list", ()) if _callee(d) == "node"]
            pending += [child for child in ast.iter_child_nodes(node) if child not in declarations]


def _is_main_guard(test: ast.expr) -> bool:
    return isinstance(test, ast.Compare) and ast.unparse(test) == "__name__ == '__main__'"


def _callee(node: ast.AST) -> str:
    function = node.func if isinstance(node, ast.Call) else node
    return getattr(function, "id", None) or getattr(function, "attr", "")


def _defined_by(statement: ast.stmt, nodes: list[ast.AST]) -> list[str]:
    if isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
        # Another decorator or a base class may register it, to be called by no name at all.
        registered = any(_callee(d) not in INERT for d in statement.decorator_list)
        derived = isinstance(statement, ast.ClassDef) and bool(statement.bases)
        return [ON_IMPORT if registered or derived else statement.name]
    if isinstance(statement, (ast.Import, ast.ImportFrom)):
        return [alias.asname or alias.name for alias in statement.names]
    if isinstance(statement, (ast.Assign, ast.AnnAssign)):
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        names = [target.id for target in targets if isinstance(target, ast.Name)]
        inert = all(_callee(node) in INERT for node in nodes if isinstance(node, ast.Call))
        if inert and len(names) == len(targets):
            return names
    return [ON_IMPORT]


def _take(node: ast.AST, definition: Definition, outline: Outline) -> None:
    if isinstance(node, ast.Name):
        definition.names.add(node.id)
    elif isinstance(node, ast.Attribute):
        definition.names.add(node.attr)
    elif isinstance(node, ast.Constant) and isinstance(node.value, (str, bytes)):
        text = node.value if isinstance(node.value, str) else node.value.decode(errors="replace")
        definition.strings.add(text[:MAX_PATH])
    elif isinstance(node, ast.JoinedStr):
        pieces = (str(v.value) if isinstance(v, ast.Constant) else "*" for v in node.values)
        definition.strings.add("".join(pieces)[:MAX_PATH])
    elif isinstance(node, ast.Import):
        outline.imports |= {(0, alias.name) for alias in node.names}
    elif isinstance(node, ast.ImportFrom):
        prefix = f"{node.module}." if node.module else ""
        outline.imports |= {(node.level, prefix + alias.name) for alias in node.names}
        definition.names |= {alias.name for alias in node.names if alias.asname}
