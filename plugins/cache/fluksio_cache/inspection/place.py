"""The surroundings in which a node runs, as they are now."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import cached_property

from fluksio_cache.extensions import stamps
from fluksio_cache.inspection import contents
from fluksio_cache.inspection.libraries import Libraries
from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.runtime import runner


def variable_state(name: str) -> str:
    """By digest, since it may be a credential. No name stands for the list of all names."""
    return encoding.digest(os.environ.get(name) if name else sorted(os.environ))


class Place:
    """Where a node runs: its project's folder and the engine's own."""

    def __init__(self, folder: str, home: str, frozen: dict[str, str] | None = None) -> None:
        """`frozen` has the digests of those modules in the snapshot that are asked about."""
        self.folder, self.home, self.frozen = folder, home, frozen or {}

    @cached_property
    def libraries(self) -> Libraries:
        return Libraries()

    def relative(self, path: str) -> str:
        return "." if path == self.folder else path.removeprefix(f"{self.folder}/")

    def absolute(self, name: str) -> str:
        return self.folder if name == "." else os.path.join(self.folder, name)

    def holds_data(self, path: str) -> bool:
        own = stamps.is_engines(path, self.home, self.folder)
        return not (own or stamps.is_system(f"{path}/") or runner.is_library(f"{path}/"))

    def scan(self, top: str, *, code: bool, without: Iterable[str] = ()) -> Json:
        return leaving_out(contents.scan(top, self.holds_data, code=code), set(without))


def leaving_out(tree: Json, written: set[str]) -> Json:
    return {p: s for p, s in tree.items() if not is_under(p, written)} if written else tree


def is_under(path: str, tops: set[str]) -> bool:
    while path and path not in tops:
        path = path.rpartition("/")[0]
    return bool(path)
