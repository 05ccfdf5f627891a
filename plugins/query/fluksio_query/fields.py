"""The fields that a filter can name, and a run's values for them."""

import json
import re
from enum import Enum
from typing import NamedTuple

from fluksio_core.encoding import Json
from fluksio_core.runs.history import PENDING, duration_ms
from fluksio_core.runs.leaves import param_leaves, result_leaves
from fluksio_core.store.database import Row
from fluksio_query import keys

BARE_KEY = r"[\w/@-]+"


class Type(Enum):
    TEXT = "text"
    STATUS = "status"
    ID = "id"
    TAGS = "tags"
    NUMBER = "number"
    DURATION = "duration"
    TIME = "time"
    BOOLEAN = "boolean"
    VALUE = "value"
    """Whatever runs put into a parameter or a result."""


class Field(NamedTuple):
    name: str
    type: Type
    number: int | None
    """Its place in the index. A field that a flow declares has none until a run has it."""
    kinds: int = 0


# Stored indexes depend on this order. There is room to add to its end.
_TYPES = {
    "status": Type.STATUS,
    **dict.fromkeys(("flow", "name", "note", "status_reason", "cause", "actor"), Type.TEXT),
    "tag": Type.TAGS,
    **dict.fromkeys(("created_at", "started_at", "finished_at"), Type.TIME),
    "duration_ms": Type.DURATION,
    **dict.fromkeys(("seed", "flow_version"), Type.NUMBER),
    **dict.fromkeys(("id", "group_id", "parent_id", "origin_commit", "code_digest"), Type.ID),
    **dict.fromkeys(("draft", "no_cache"), Type.BOOLEAN),
}
FIRST_PATH = 24
KINDS = {
    Type.NUMBER: keys.NUMBER,
    Type.DURATION: keys.NUMBER,
    Type.TIME: keys.NUMBER,
    Type.BOOLEAN: keys.BOOLEAN,
}
FIXED = {
    name: Field(name, kind, number, keys.bit_of(KINDS.get(kind, keys.TEXT)))
    for number, (name, kind) in enumerate(_TYPES.items())
}
STORED = [name for name in FIXED if name not in ("name", "note", "tag", "duration_ms")]
"""Those that are columns of `runs`."""


def microseconds(moment: float) -> int:
    """Rounded as the time is shown."""
    whole = int(moment)
    return whole * 1_000_000 + round((moment - whole) * 1e6)


def values_of(row: Row) -> Json:
    """By field, from a run's row that is joined with its annotations."""
    values = {name: row[name] for name in STORED}
    for name in ("created_at", "started_at", "finished_at"):
        values[name] = row[name] and microseconds(row[name])
    for name in ("origin_commit", "code_digest"):
        values[name] = row[name] or None
    values.update(
        draft=bool(row["draft"]),
        no_cache=bool(row["no_cache"]),
        duration_ms=None if row["status"] in PENDING else duration_ms(row),
        name=row["name"] or "",
        note=row["note"] or "",
        tag=(row["tags"] and json.loads(row["tags"])) or None,
    )
    return values | param_leaves(row["params"]) | result_leaves(row["result"])


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())


def spelled(name: str) -> str:
    """A field's name as a filter takes it."""
    return ".".join(key if re.fullmatch(BARE_KEY, key) else quoted(key) for key in name.split("."))
