"""What each dtype takes."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from fluksio_core.encoding import Json
from fluksio_core.limits import MAX_NESTING

DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
SPELLED_FLOATS = ("NaN", "Infinity", "-Infinity")


def is_number(value: Any) -> bool:
    return type(value) is float or type(value) is int


def is_reference(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and isinstance(value.get("digest"), str)
        and DIGEST.fullmatch(value["digest"]) is not None
        and type(value.get("size")) is int
    )


def reference_to(artifact: Json) -> Json:
    """The reference that an entry in a run's list of artifacts was made from."""
    fields = {key: artifact[key] for key in ("digest", "size", "media_type")}
    return fields | {"name": artifact["filename"]}


def _is_series(value: Any) -> bool:
    def is_line(line: Any) -> bool:
        points = line.get("points") if isinstance(line, dict) else None
        return isinstance(points, list) and all(
            isinstance(point, list) and len(point) == 2 for point in points
        )

    lines = value.get("lines") if isinstance(value, dict) else None
    return isinstance(lines, list) and all(map(is_line, lines))


DTYPES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "float": (is_number, "a float"),
    "int": (lambda value: type(value) is int, "an int"),
    "str": (lambda value: isinstance(value, str), "a str"),
    "bool": (lambda value: isinstance(value, bool), "a bool"),
    "json": (lambda value: True, "any JSON value"),
    "record": (lambda value: isinstance(value, dict), "a record (a dict)"),
    "list": (lambda value: isinstance(value, list), "a list"),
    "series": (_is_series, 'a series ({"lines": [{"label": ..., "points": [[x, y]]}]})'),
    "artifact": (is_reference, "an artifact (what save_artifact returns)"),
    "image": (is_reference, "an image (what save_artifact returns)"),
}
REFERENCES = ("artifact", "image")
_CONTAINERS = (dict, list)


def unspelled(dtype: str, value: Any) -> Any:
    """The float that strict JSON had to give as text; any other value as it is."""
    return float(value) if dtype == "float" and value in SPELLED_FLOATS else value


def mismatch(dtype: str, item: str | None, value: Any) -> str | None:
    """Why a value does not fit, worded to follow a port's name; None if it fits."""
    fits, wanted = DTYPES[dtype]
    if not fits(value):
        return f"takes {wanted}, not {_shown(value)}"
    if dtype == "list" and item:
        fits, wanted = DTYPES[item]
        for index, element in enumerate(value):
            if not fits(element):
                return (
                    f"takes a list whose items are each {wanted}; item {index} is {_shown(element)}"
                )
    if isinstance(value, _CONTAINERS) and too_deep(value):
        return f"is nested more than {MAX_NESTING} levels deep"
    return None


def too_deep(value: Any, limit: int = MAX_NESTING) -> bool:
    level = [value] if isinstance(value, _CONTAINERS) else []
    for _ in range(limit):
        if not level:
            return False
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, _CONTAINERS)
        ]
    return bool(level)


def _shown(value: Any) -> str:
    if value is None:
        return "None"
    text = repr(value)
    # Cut-off text could end inside a secret, where masking no longer finds it.
    return f"the {type(value).__name__} {text}" if len(text) <= 80 else f"a {type(value).__name__}"


def can_feed(provided: str, required: str) -> bool:
    """Whether some value of one dtype fits another."""
    pair = {provided, required}
    dicts = {"series", *REFERENCES}
    return (
        len(pair) == 1
        or "json" in pair
        or pair in ({"int", "float"}, set(REFERENCES))
        or ("record" in pair and bool(pair & dicts))
    )


def references_in(value: Any, path: str) -> Iterator[tuple[str, Json]]:
    """The artifact references anywhere in a value, each with its dotted path."""
    if is_reference(value):
        yield path, value
    elif isinstance(value, _CONTAINERS):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(item, _CONTAINERS):
                yield from references_in(item, f"{path}.{key}")


def numbers_in(value: Any, path: str) -> Iterator[tuple[str, float]]:
    """A number, or the numbers in a record, each with its dotted path."""
    if is_number(value):
        yield path, value
    elif isinstance(value, dict) and not is_reference(value):
        for key, item in value.items():
            yield from numbers_in(item, f"{path}.{key}")
