"""Secrets that are typed into a document, where a kind's schema marks the setting `secret`."""

from collections.abc import Callable
from typing import Any

from marshmallow import fields

from fluksio_core.encoding import Json
from fluksio_core.interfaces import NodeKind
from fluksio_core.runs.logs import MASK, Masker

# Masking a shorter one would garble every text, and so give it away.
SHORTEST_MASKED = 4


def typed_secrets(kind: NodeKind | None, settings: Json) -> list[Any]:
    found: list[Any] = []
    _replace(getattr(kind, "settings", None), settings, found.append)
    return found


def masker_of(typed: list[Any], *stored: str) -> Masker:
    return Masker([*stored, *(text for text in map(str, typed) if len(text) >= SHORTEST_MASKED)])


def hidden(kind: NodeKind | None, settings: Json) -> Json:
    """Settings as a viewer sees them. Of a kind that no plugin provides, any may be a secret."""
    if kind is None:
        return dict.fromkeys(settings, MASK)
    return dict(_replace(getattr(kind, "settings", None), settings, lambda value: MASK))


def _replace(shape: Any, value: Any, replacement: Callable[[Any], Any]) -> Any:
    """`shape` is the schema or the field that describes the value, or None."""
    if shape is None or value is None:
        return value
    if isinstance(shape, fields.Field) and shape.metadata.get("secret"):
        named = isinstance(value, dict) and value.keys() == {"$secret"}
        return value if named else replacement(value)
    if isinstance(value, list):
        return [_replace(getattr(shape, "inner", shape), item, replacement) for item in value]
    if isinstance(value, dict):
        declared = getattr(getattr(shape, "schema", shape), "fields", {})
        inside = {field.data_key or name: field for name, field in declared.items()}
        other = getattr(shape, "value_field", None)
        return {k: _replace(inside.get(k, other), item, replacement) for k, item in value.items()}
    return value
