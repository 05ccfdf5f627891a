"""Says how a call differs from the closest earlier execution of its node."""

import json
from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from fluksio_cache.entries import MOST_RECENT, RECENT, SAME_ARGUMENTS
from fluksio_cache.fingerprint import Stage
from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.flows.values import is_reference
from fluksio_core.store.database import Database

MOST_REASONS = 5
LONGEST_VALUE = 60
CODE_CHANGES = {"source": "the node's source changed", "ports": "the node's ports changed"}
ABSENT: Any = object()


def sentence(reasons: Iterable[str]) -> str:
    first = list(dict.fromkeys(islice(reasons, MOST_REASONS + 1)))
    return "; ".join(first[:MOST_REASONS] + ["and more"] * (len(first) > MOST_REASONS))


def _differing(before: Json, now: Json) -> list[str]:
    # The snapshot only serves to name the modules that changed, and one seed is one difference.
    names = [name for name in now | before if before.get(name) != now.get(name)]
    return [
        name
        for name in names
        if name != "snapshot" and (name != "seed" or "input seed" not in names)
    ]


class Explainer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._recent = lru_cache(10_000)(self._load_recent)

    def _load_recent(self, node: str) -> deque[Json]:
        rows = self._database.all(RECENT, node=node)
        return deque((json.loads(row["parts"]) for row in rows), MOST_RECENT)

    def remember(self, node: str, parts: Json) -> None:
        self._recent(node).appendleft(parts)

    def why(self, node: str, stage: Stage, parts: Json, arguments: str) -> str:
        """For a key that the history does not have."""
        closest: tuple[Json, list[str]] | None = None
        for earlier in self._candidates(node, arguments):
            names = _differing(earlier, parts)
            if closest is None or len(names) < len(closest[1]):
                closest = earlier, names
            if len(names) <= 1:
                break
        if closest is None:
            return "no earlier execution"
        earlier, names = closest
        if not names:
            return "the run that executed it before is not in the history"
        return sentence(text for name in names for text in _describe(name, earlier, parts, stage))

    def _candidates(self, node: str, arguments: str) -> Iterator[Json]:
        if recent := list(self._recent(node)):
            yield from recent
            rows = self._database.all(SAME_ARGUMENTS, arguments=arguments)
            yield from (json.loads(row["parts"]) for row in rows)


def _describe(name: str, earlier: Json, parts: Json, stage: Stage) -> Iterator[str]:
    before, now = earlier.get(name), parts.get(name)
    if name in CODE_CHANGES:
        yield CODE_CHANGES[name]
    elif name == "modules":
        files = json.loads(stage.code.read(earlier["snapshot"])) if earlier["snapshot"] else {}
        changed = [
            path for path, digest in stage.reach.modules.items() if files.get(path) != digest
        ]
        yield from (
            f"{path} {'changed' if path in files else 'is new'}" for path in sorted(changed)
        )
        yield from ["the node imports other modules"] * (not changed)
    elif " " not in name:
        yield f"{name}: {'none' if before is None else before} -> {'none' if now is None else now}"
    elif any(text and text.startswith("#") for text in (before, now)):
        yield f"{name} changed"
    else:
        yield from _value_changes(name, *(json.loads(t) if t else ABSENT for t in (before, now)))


def _value_changes(name: str, before: Any, now: Any) -> Iterator[str]:
    if is_reference(before) or is_reference(now):
        yield f"{name} has other content"
    elif isinstance(before, dict) and isinstance(now, dict):
        for key in now | before:
            pair = before.get(key, ABSENT), now.get(key, ABSENT)
            if _shown(pair[0]) != _shown(pair[1]):
                yield from _value_changes(f"{name}.{key}", *pair)
    elif max(len(_shown(before)), len(_shown(now))) > LONGEST_VALUE:
        yield f"{name} changed"
    else:
        yield f"{name}: {_shown(before)} -> {_shown(now)}"


def _shown(value: Any) -> str:
    return "unset" if value is ABSENT else encoding.canonical(value)
