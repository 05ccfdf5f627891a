"""The questions that the cache asks of a machine. Arguments and answers are JSON."""

from __future__ import annotations

import platform
from itertools import islice
from typing import Any

from fluksio_cache.inspection.checking import changes_in
from fluksio_cache.inspection.dependencies import Collector, Dependency
from fluksio_cache.inspection.mentions import Mentions, configured_paths
from fluksio_cache.inspection.place import Place
from fluksio_core.encoding import Json

MOST_STAGES = 2000
_constants: dict[tuple[str, str], Mentions] = {}
_begun: dict[str, tuple[Mentions, Mentions | None, list[str], Collector | None]] = {}


def changes(place: Json, dependencies: list[Dependency], most: int) -> list[str]:
    return list(islice(changes_in(dependencies, Place(**place)), most))


def begin(call: str, place: Json, stage: str, constants: Json, strings: list[str]) -> None:
    """Note the paths that a node's code and values name, before it executes."""
    folder = place["folder"]
    in_code = _constants.get((stage, folder))
    if in_code is None:
        if len(_constants) > MOST_STAGES:
            _constants.clear()
        in_code = _constants[stage, folder] = Mentions(constants, folder)
    given = Mentions({"": strings}, folder, constants=False) if strings else None
    named = _named(in_code, given)
    absent = given.file_names if given else set()
    collector = Collector(Place(**place), named, absent, strings) if named or absent else None
    _begun[call] = in_code, given, strings, collector


def finish(call: str, place: Json, report: Json, hints: Json) -> list[Dependency] | None:
    """What the node depended on; None if that cannot be known."""
    in_code, given, values, collector = _begun.pop(call)
    named = _named(in_code, given)
    configured = report["seen"] and configured_paths(report["seen"])
    for strings in (hints["constants"], hints["returned"], configured):
        if strings:
            named = _named(Mentions(strings, place["folder"]), None) | named
    found: list[Any] = [["python", "", platform.python_version()]] if hints["remote"] else []
    if not (report["seen"] or report["modules"] or named or collector):
        return found
    here = Place(**place)
    if here.libraries.changed_since(report["born"]):
        return None  # there is no telling which version it loaded
    return found + (collector or Collector(here, {}, set(), values)).collect(report, named)


def discard(call: str) -> None:
    _begun.pop(call, None)


def _named(in_code: Mentions, given: Mentions | None) -> dict[str, bool]:
    """Existing paths. A constant such as "models" is seldom about the package of that name."""
    named = dict.fromkeys(in_code.existing(), False)
    return named | dict.fromkeys(given.existing(), True) if given else named
