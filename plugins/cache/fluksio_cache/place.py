"""The surroundings in which a node runs, as they are now."""

import os
from collections.abc import Iterable
from functools import cached_property

from fluksio_cache import contents
from fluksio_cache.extensions import stamps
from fluksio_cache.libraries import Libraries
from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.interfaces import NodeCode
from fluksio_core.runtime import runner


def variable_state(name: str) -> str:
    """By digest, since it may be a credential. No name stands for the list of all names."""
    return encoding.digest(os.environ.get(name) if name else sorted(os.environ))


class Place:
    """Where a node runs: its project's folder and the engine's own."""

    def __init__(self, code: NodeCode, home: str) -> None:
        self.code, self.home = code, home

    @cached_property
    def libraries(self) -> Libraries:
        return Libraries()

    def relative(self, path: str) -> str:
        return "." if path == self.code.folder else path.removeprefix(f"{self.code.folder}/")

    def absolute(self, name: str) -> str:
        return self.code.folder if name == "." else os.path.join(self.code.folder, name)

    def holds_data(self, path: str) -> bool:
        own = stamps.is_engines(path, self.home, self.code.folder)
        return not (own or stamps.is_system(f"{path}/") or runner.is_library(f"{path}/"))

    def scan(self, top: str, *, code: bool, without: Iterable[str] = ()) -> Json:
        return leaving_out(contents.scan(top, self.holds_data, code=code), set(without))


def leaving_out(tree: Json, written: set[str]) -> Json:
    return {p: s for p, s in tree.items() if not is_under(p, written)} if written else tree


def is_under(path: str, tops: set[str]) -> bool:
    while path and path not in tops:
        path = path.rpartition("/")[0]
    return bool(path)
