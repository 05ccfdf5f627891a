"""The project's modules that a node reaches by static imports, and the strings that it reaches."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from fluksio_cache.outline import ON_IMPORT, Definition, Outline, outline_pickle, outline_source
from fluksio_core import encoding
from fluksio_core.interfaces import NodeCode

MOST_OUTLINES = 50_000
# With one of these in sight, any definition may be called.
DYNAMIC = {"getattr", "globals", "vars", "eval", "exec", "import_module", "__import__", "__dict__"}
ENTRY = ""


class Outlines:
    """Each file is parsed once, whichever snapshots hold it."""

    def __init__(self) -> None:
        self._known: dict[str, Outline] = {}

    def of(self, digest: str, code: NodeCode) -> Outline:
        known = self._known.get(digest)
        if known is None:
            if len(self._known) > MOST_OUTLINES:
                self._known.clear()
            parse = outline_pickle if digest == code.pickle else outline_source
            known = self._known[digest] = parse(code.read(digest))
        return known


class Reach:
    def __init__(
        self,
        code: NodeCode,
        outlines: Outlines,
        also: Iterable[str] = (),
        scripts: Sequence[str] = (),
    ) -> None:
        """`also` are modules that the node imported under computed names; it started `scripts`."""
        self._code, self._also = code, {*also, *scripts} & code.files.keys()
        self._import_path = [*map(os.path.dirname, scripts), *code.import_path]
        entry = (
            outlines.of(code.pickle, code) if code.pickle else outline_source(code.source.encode())
        )
        self._outlines = {ENTRY: entry}
        found: dict[tuple[str, int, str], list[str]] = {}
        pending = [ENTRY, *self._also]
        self._outlines |= {path: outlines.of(code.files[path], code) for path in self._also}
        for path in scripts:
            self._outlines[path] = outline_source(code.read(code.files[path]), script=True)
        while pending and code.files:
            importer = pending.pop()
            for level, name in self._outlines[importer].imports:
                statement = (os.path.dirname(importer) if level else "", level, name)
                if statement not in found:
                    found[statement] = list(self._resolve(*statement))
                for path in found[statement]:
                    if path not in self._outlines:
                        self._outlines[path] = outlines.of(code.files[path], code)
                        pending.append(path)
        self.modules = {path: code.files[path] for path in self._outlines if path != ENTRY}
        self.digest = encoding.digest(self.modules)

    def _resolve(self, folder: str, level: int, name: str) -> Iterator[str]:
        """The files that an import executes: each package on the way, and the module."""
        files = self._code.files
        bases = [os.path.join(folder, *[".."] * (level - 1))] if level else self._import_path
        for base in bases:
            base = os.path.normpath(base)
            prefix = "" if base == "." else f"{base}/"
            if level and f"{prefix}__init__.py" in files:
                yield f"{prefix}__init__.py"
            hit = False
            for part in name.split("."):
                paths = [
                    p for p in (f"{prefix}{part}/__init__.py", f"{prefix}{part}.py") if p in files
                ]
                yield from paths[:1]
                hit, prefix = hit or bool(paths), f"{prefix}{part}/"
            if hit:
                return

    def top_level_imports(self) -> set[str]:
        imports = (item for outline in self._outlines.values() for item in outline.imports)
        return {name.partition(".")[0] for level, name in imports if not level}

    @cached_property
    def strings(self) -> dict[str, list[str]]:
        """By their module's folder, the constants in definitions that the node refers to by name.

        A file that only its neighbour in a module writes is thus no dependency of the node.
        """
        by_name: dict[str, list[tuple[str, Definition]]] = defaultdict(list)
        for path, outline in self._outlines.items():
            for name, definition in outline.definitions.items():
                whole = path == ENTRY or path in self._also
                by_name[ON_IMPORT if whole else name].append((os.path.dirname(path), definition))
        strings: dict[str, set[str]] = defaultdict(set)
        pending = by_name.pop(ON_IMPORT, [])
        while pending:
            folder, definition = pending.pop()
            strings[folder] |= definition.strings
            for name in list(by_name) if definition.names & DYNAMIC else definition.names:
                pending += by_name.pop(name, ())
        return {folder: list(texts) for folder, texts in strings.items()}
