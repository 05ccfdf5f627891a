"""Turns what an execution saw into dependencies that can be checked before a later hit."""

from __future__ import annotations

import os
import time
from collections import defaultdict
from typing import Any

from fluksio_cache.extensions import stamps
from fluksio_cache.extensions.stamps import CHANGED, FOLDER, MISSING
from fluksio_cache.inspection import contents
from fluksio_cache.inspection.contents import Budget, file_state
from fluksio_cache.inspection.place import Place, is_under, leaving_out, variable_state
from fluksio_cache.inspection.siblings import sibling_patterns, without_new_siblings
from fluksio_core import encoding
from fluksio_core.encoding import Json

Dependency = list[Any]
"""A kind, a name and a state. A path inside the project is relative to it."""
CLOCK_LAG_NS = 15_000_000
MOST_LISTED = 1000


class Collector:
    """Notes the named paths before a node executes, and joins them with what it then saw."""

    def __init__(
        self, place: Place, named: dict[str, bool], absent: set[str], values: list[str]
    ) -> None:
        """`named` tells for each path whether Python files under it count too."""
        self._values, self._begun = values, time.time_ns()
        self._place, self._budget, self._absent = place, Budget(), absent
        self._before = {
            path: (code, self._look(path, code=code))
            for path, code in named.items()
            if place.holds_data(path)
        }
        self._found: dict[tuple[str, str], Any] = {}
        self._afterwards: dict[tuple[str, str], Any] = {}
        """The later state of what changed unseen. The node may have read it, or written it."""

    def _look(self, path: str, *, code: bool) -> Any:
        stamp = stamps.stamp(path)
        if stamp == FOLDER:
            return self._place.scan(path, code=code)
        return file_state(path, stamp, self._budget)

    def collect(self, report: Json, named: dict[str, bool]) -> list[Dependency]:
        """`named` are the paths that are named and exist by now."""
        seen: dict[str, Json] = defaultdict(dict)
        for kind, name, state in report["seen"]:
            seen[kind][name] = state
        self._begun = min(self._begun, report["since"])
        self._since = report["since"] - CLOCK_LAG_NS
        self._written = set(seen["write"]) | set(seen["append"])
        self._made = {path for path, before in seen["mkdir"].items() if before == MISSING}
        self._own = self._written | self._made
        self._temporary = set(report.get("temporary", ()))
        self._add_writes(seen)
        self._add_reads(seen)
        self._add_named(dict.fromkeys(seen["named"], True) | named, seen["named"])
        for path in self._absent - self._own - self._before.keys() - named.keys():
            self._found.setdefault(("file", path), MISSING)
        place = self._place
        states = [*self._found.items(), *self._afterwards.items()]
        found = [[kind, place.relative(path), state] for (kind, path), state in states]
        found += [
            ["link", place.relative(path), target]
            for path, target in seen["link"].items()
            if path not in self._own
        ]
        found += [["module", name, digest] for name, digest in report["modules"].items()]
        found += [["module", os.path.relpath(path, place.folder), None] for path in seen["module"]]
        found += [["variable", name, variable_state(name)] for name in seen["variable"]]
        for top, file in seen["library"].items():
            found.append(["library", top, [file, place.libraries.version(top, file)]])
        if seen["module"] or any(name.startswith("../") for name in report["modules"]):
            found.append(["editables", "", place.libraries.editables()])
        return found

    def _add_writes(self, seen: dict[str, Json]) -> None:
        """As the node left them. What it made and removed again is nothing to anyone."""
        for kind in ("mkdir", "write", "append"):
            for path, before in seen[kind].items():
                now = stamps.stamp(path)
                if now == MISSING and (before == MISSING or is_under(path, self._made)):
                    continue
                if now == FOLDER and kind == "write":  # a folder that was renamed into place
                    tree = self._place.scan(path, code=True)
                    self._found["tree", path] = self._tree_state(path, tree, set(), code=True)
                else:
                    stored = "log" if kind == "append" and path not in seen["write"] else "output"
                    self._found[stored, path] = file_state(path, now, self._budget)

    def _add_reads(self, seen: dict[str, Json]) -> None:
        for path, stamp in seen["read"].items():
            if not self._is_own(path, stamp):
                unchanged = stamps.stamp(path) == stamp
                self._found["file", path] = file_state(
                    path, stamp, self._budget if unchanged else None
                )
        for path, stamp in seen["look"].items():
            if not (path in self._written or self._is_own(path, stamp)):
                # With no digest, because it may be the time of the file that was wanted.
                self._found.setdefault(("file", path), file_state(path, stamp, None))
        for path, names in seen["list"].items():
            if not (is_under(path, self._made) or path in self._written):
                gone = {name for name in names or () if self._is_passing(f"{path}/{name}", seen)}
                self._found["listing", path] = encoding.digest(
                    names and [n for n in names if n not in gone]
                )

    def _is_passing(self, path: str, seen: dict[str, Json]) -> bool:
        before = seen["write"].get(path, seen["mkdir"].get(path))
        return bool(before == stamps.stamp(path) == MISSING)

    def _is_own(self, path: str, stamp: Any) -> bool:
        """Whether what the node saw there was of its own making, or is about to be."""
        if not isinstance(stamp, list):
            return is_under(path, self._own)
        return bool(stamp[CHANGED] >= self._since and stamps.stamp(path) == MISSING)

    def _add_named(self, named: dict[str, bool], sighted: Json) -> None:
        """As they were before, where that is known: a change meanwhile may be someone else's."""
        for path, (code, before) in self._before.items():
            if isinstance(before, dict):
                self._add_tree(path, code=code, before=before)
            elif path not in self._written:
                self._add_file(path, before)
        for path in named.keys() - self._before.keys() - self._written:
            if not self._place.holds_data(path):
                continue
            stamp = sighted.get(path, MISSING)
            stamp = stamps.stamp(path) if stamp == MISSING else stamp
            if stamp == FOLDER:
                self._add_tree(path, code=named[path])
            elif not self._is_own(path, stamp):
                self._add_file(path, file_state(path, stamp, self._budget))

    def _add_file(self, path: str, state: Any) -> None:
        known = self._found.get(("file", path))
        # The same file as one that was only looked at: now its content is known to be the point.
        if known is None or (
            isinstance(known, list) and isinstance(state, list) and known[1] == state[1]
        ):
            self._found["file", path] = state
        if not contents.file_holds(path, state):
            self._afterwards["file", path] = file_state(path, stamps.stamp(path), self._budget)

    def _add_tree(self, top: str, *, code: bool, before: Json | None = None) -> None:
        own = {path for path in self._own if path.startswith(f"{top}/")}
        now = self._place.scan(top, code=code)
        first = self._tree_state(top, now if before is None else before, own, code=code)
        self._found["tree", top] = first
        if before not in (None, now):
            last = self._tree_state(top, now, own, code=code)
            if (last["digest"] or last["stamps"]) != (first["digest"] or first["stamps"]):
                self._afterwards["tree", top] = last

    def _tree_state(self, top: str, tree: Json, own: set[str], *, code: bool) -> Json:
        without = sorted(path[len(top) :] for path in own)
        siblings = sibling_patterns(
            (path[len(top) :] for path in own & self._written), self._values
        )
        tree = without_new_siblings(top, leaving_out(tree, own), siblings, self._begun)
        digest = contents.tree_digest(top, tree, self._budget)
        settled = all(contents.is_settled(s) for s in tree.values() if isinstance(s, list))
        is_new = top in self._made or top in self._temporary
        files = {path[len(top) :]: s for path, s in tree.items() if is_new and isinstance(s, list)}
        return {
            "code": code,
            "made": files if is_new and len(files) <= MOST_LISTED else None,
            "without": without,
            "siblings": siblings,
            "since": self._begun,
            "stamps": contents.tree_stamps(top, tree) if settled or not digest else None,
            "digest": digest,
        }
