"""The paths that strings name. This is what covers readers written in C, and other programs."""

from __future__ import annotations

import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from fluksio_cache.extensions import stamps

# A word with a dot or a slash in it, inside a command or a query.
EMBEDDED = re.compile(r"""[^\s'"`=<>|;&(),]*[./][^\s'"`=<>|;&(),]*""")
WILDCARD = re.compile(r"[*?{%]")
FILE_NAME = re.compile(r"[\w./~-]*(/[\w.-]+|\w\.[A-Za-z]\w{0,9})")
CONFIGURATION = (".yaml", ".yml", ".json", ".toml", ".ini", ".cfg", ".conf", ".env")
VALUE = re.compile(r"""[^\s'"=:,\[\]{}]+""")
COMMENT = re.compile(r"(?:^|\s)#.*")
MOST_CONFIGURATIONS = 50


def configured_paths(seen: list[list[Any]]) -> dict[str, list[str]]:
    """By folder, what may be a path in the configuration files and variables that a node read."""
    strings: dict[str, list[str]] = defaultdict(list)
    written = {name for kind, name, _ in seen if kind in ("write", "append")}
    files = [n for kind, n, _ in seen if kind == "read" and n.endswith(CONFIGURATION)]
    for path in sorted(set(files) - written)[:MOST_CONFIGURATIONS]:
        text = COMMENT.sub("", stamps.short_text(path))
        strings[os.path.dirname(path)] += [w for w in VALUE.findall(text) if "/" in w or "." in w]
    for kind, name, _ in seen:
        # Folders such as $SCRATCH hold all of someone's work, so only files are taken.
        if kind == "variable" and os.path.isfile(value := os.environ.get(name, "")):
            strings[""].append(value)
    return strings


def _spellings(text: str) -> Iterator[str]:
    for word in {text, *EMBEDDED.findall(text)} if "." in text or "/" in text else [text]:
        word = word.removeprefix("file://").removeprefix("sqlite:///")
        if "\0" not in word and "\n" not in word:
            yield os.path.expanduser(word)
            if wildcard := WILDCARD.search(word):  # any file of that folder may be meant
                yield os.path.expanduser(word[: wildcard.start()].rpartition("/")[0])


class Mentions:
    """Paths are grouped by folder, so that one listing rules out all that do not exist."""

    def __init__(self, strings: dict[str, list[str]], root: str, *, constants: bool = True) -> None:
        self._by_folder: dict[str, set[str]] = defaultdict(set)
        self.file_names: set[str] = set()
        """Those that look like a file's name, whether or not there is such a file."""
        everything = {"/", tempfile.gettempdir(), os.path.expanduser("~")} if strings else set()
        for module_folder, texts in strings.items():
            bases = {root, os.path.join(root, module_folder)}
            for word in {word for text in texts for word in _spellings(text) if word}:
                for path in {os.path.normpath(os.path.join(base, word)) for base in bases}:
                    # In code, "." and its like are separators or the start of a longer path.
                    if path in everything or (constants and f"{root}/".startswith(f"{path}/")):
                        continue
                    folder, name = os.path.split(path)
                    self._by_folder[folder].add(name)
                    if not constants and FILE_NAME.fullmatch(word):
                        self.file_names.add(path)

    def existing(self) -> list[str]:
        found = []
        for folder, names in self._by_folder.items():
            if len(names) > 8:
                names = names.intersection(stamps.names(folder) or ())
            paths = (os.path.join(folder, name) for name in names)
            found += [path for path in paths if os.path.exists(path)]
        return found
