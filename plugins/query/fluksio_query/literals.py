"""Reads a written value as the type of the field that it is compared with."""

import re
import time
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

from fluksio_core.runs.history import STATUSES
from fluksio_query import keys
from fluksio_query.fields import Field, Type, microseconds, quoted, spelled
from fluksio_query.grammar import Items, Single
from fluksio_query.mistakes import Mistake, closest

SHORTEST_ID = 4
EPOCH, MICROSECOND = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)
MILLISECONDS = {"ms": 1, "s": 1000, "m": 60_000, "min": 60_000, "h": 3_600_000, "d": 86_400_000}
MILLISECONDS["w"] = 7 * MILLISECONDS["d"]
DECIMAL = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)"
DURATION = re.compile(rf"({DECIMAL})({'|'.join(MILLISECONDS)})")
WHOLE = re.compile(r"[-+]?[0-9]+")
FLOAT = re.compile(rf"[-+]?({DECIMAL}(e[-+]?[0-9]+)?|inf|infinity|nan)")
CONSTANTS = {"true": True, "false": False, "null": None, "none": None}
KIND_NAMES = {
    keys.NUMBER: "numbers",
    keys.TEXT: "text",
    keys.LIST: "lists",
    keys.BOOLEAN: "booleans",
    keys.RECORD: "empty records",
}


def holds(field: Field, kind: bytes) -> bool:
    """One that has had no value yet may hold anything."""
    return not field.kinds or bool(field.kinds & keys.bit_of(kind))


def contents(field: Field) -> str:
    kinds = (name for kind, name in KIND_NAMES.items() if field.kinds & keys.bit_of(kind))
    return " and ".join(kinds)


def is_null(value: Single | Items) -> bool:
    bare = isinstance(value, Single) and not (value.quoted or value.ago)
    return bare and CONSTANTS.get(value.span.text.lower(), "") is None


def read_key(field: Field, value: Single | Items) -> bytes:
    """The key of a value that is not null, if the field can hold its like."""
    duration = _milliseconds(value) if field.type is Type.DURATION else None
    key = keys.key_of(_plain(value) if duration is None else float(duration)) or b""
    if not holds(field, key):
        advice = "Compare it with one of those."
        if isinstance(value, Items):
            advice = "For one of several values, write `in`."
        elif holds(field, keys.TEXT):
            advice = f"Put text in quotes: `{quoted(value.text)}`."
        elif holds(field, keys.BOOLEAN):
            advice = "Write `true` or `false`, without quotes."
        elif holds(field, keys.NUMBER):
            advice = "Write a number, without quotes."
        raise Mistake(f"`{spelled(field.name)}` holds {contents(field)}. {advice}", value.span)
    return key


def require_possible(field: Field, value: Single) -> None:
    """For text that a field is to equal."""
    if field.type is Type.STATUS and value.text not in STATUSES:
        near = closest(value.text.lower(), STATUSES)
        advice = f"Did you mean `{quoted(near)}`?" if near else f"Use: {', '.join(STATUSES)}."
        raise Mistake(f"There is no such status. {advice}", value.span)
    if field.type is Type.ID and len(value.text) < SHORTEST_ID:
        raise Mistake(f"Give at least the first {SHORTEST_ID} characters of it.", value.span)


def read_period(field: Field, value: Single | Items) -> tuple[int, int]:
    """The first and the last microsecond of a time. A date lasts all its day."""
    if isinstance(value, Single) and not value.ago:
        with suppress(ValueError):
            moment = datetime.fromisoformat(value.text)
            first = (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // MICROSECOND
            with suppress(ValueError):
                date.fromisoformat(value.text)
                return first, first + 1000 * MILLISECONDS["d"] - 1
            return first, first
    elif isinstance(value, Single) and (past := _milliseconds(value._replace(ago=False))):
        first = microseconds(time.time()) - round(1000 * past)
        return first, first
    examples = '`"2027-01-31"`, `"2027-01-31T12:00+01:00"` or `2h ago`'
    raise Mistake(f"`{field.name}` holds times. Write one such as {examples}.", value.span)


def _milliseconds(value: Single | Items) -> Decimal | None:
    if isinstance(value, Items) or value.quoted or value.ago:
        return None
    found = DURATION.fullmatch(value.text)
    return Decimal(found[1]) * MILLISECONDS[found[2]] if found else None


def _plain(value: Single | Items) -> Any:
    if isinstance(value, Items):
        return list(map(_plain, value.items))
    word = value.text.lower()
    if value.ago:
        raise Mistake("`ago` goes with `created_at`, `started_at` and `finished_at`.", value.span)
    if value.quoted:
        return value.text
    if word in CONSTANTS:
        return CONSTANTS[word]
    if FLOAT.fullmatch(word):
        return int(word) if WHOLE.fullmatch(word) else float(word)
    raise Mistake(f"This is not a value. Put text in quotes: `{quoted(value.text)}`.", value.span)
