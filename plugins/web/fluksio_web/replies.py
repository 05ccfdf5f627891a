"""JSON has no NaN, so replies spell it as a string, unless the client accepts JSON5."""

import json
import math
from collections.abc import Callable, Sequence
from typing import Any

import orjson
from flask import Response, request
from flask.json.provider import JSONProvider

from fluksio_core import encoding
from fluksio_core.encoding import Json

JSON5 = "application/json5"
_strict = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def spell(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else encoding.dump(value)
    if isinstance(value, dict):
        return {key: spell(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [spell(item) for item in value]
    return value


def strict_json(value: Any) -> str:
    try:
        return _strict(value)
    except ValueError:
        return _strict(spell(value))


def _takes_json5() -> bool:
    return JSON5 in request.environ.get("HTTP_ACCEPT", "")


def dump_for_client() -> Callable[[Any], str]:
    """What writes JSON as the client of the current request takes it."""
    return encoding.dump if _takes_json5() else strict_json


def _content_type() -> str:
    return JSON5 if _takes_json5() else "application/json"


def counted(items: list[Json] | list[str]) -> Json:
    return {"data": items, "count": len(items)}


def spelled_column(numbers: Sequence[float], spelling: Callable[[float], str]) -> Sequence[Any]:
    """Numbers for orjson, which is many times faster on floats but would write NaN as null."""
    if math.isfinite(sum(numbers)):
        return numbers
    return [n if math.isfinite(n) else orjson.Fragment(spelling(n)) for n in numbers]


class Columns:
    """Spells columns of numbers as the client of the current request takes them."""

    def __init__(self) -> None:
        self.content_type = _content_type()
        self._spelling = dump_for_client()

    def __call__(self, numbers: Sequence[float]) -> Sequence[Any]:
        return spelled_column(numbers, self._spelling)


class Replies(JSONProvider):
    def dumps(self, obj: Any, **options: Any) -> str:
        return strict_json(obj)

    def loads(self, s: str | bytes, **options: Any) -> Any:
        return json.loads(s)

    def response(self, *values: Any, **fields: Any) -> Response:
        value = values[0] if values else fields
        return Response(dump_for_client()(value), content_type=_content_type())
