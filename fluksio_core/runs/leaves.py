"""A run's parameters and result as columns: one for each leaf, named by its path."""

import json
from typing import Any

import orjson

from fluksio_core.encoding import Json, canonical
from fluksio_core.flows.values import is_number, is_reference

PARAM, METRIC = "param.", "metric."
LONGEST_SAFE_DIGITS = b"0" * 19
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)


def leaves(record: Json, prefix: str) -> Json:
    """Records are followed in. A list, an artifact and an empty record are each one leaf."""
    found = {}
    for name, value in record.items():
        if type(value) is dict and value and not is_reference(value):
            found.update(leaves(value, f"{prefix}{name}."))
        else:
            found[prefix + name] = value
    return found


def param_leaves(stored: str) -> Json:
    return leaves(_load(stored), PARAM)


def result_leaves(stored: str) -> Json:
    return leaves(_load(stored), METRIC)


def result_numbers(stored: str) -> Json:
    return {path: value for path, value in result_leaves(stored).items() if is_number(value)}


def comparable(value: Any) -> Any:
    """A stand-in that is equal where the values are: NaN equals NaN, and True is not 1.

    Numbers and None stay, NaN becomes `...`, and all else becomes text that sorts well.
    """
    if is_number(value):
        return value if value == value else ...
    if value is None:
        return None
    if type(value) is str:
        return '"' + value
    return value["digest"] if is_reference(value) else canonical(value)


def _load(stored: str) -> Any:
    # orjson is several times faster, but refuses NaN and rounds integers beyond 64 bits.
    text = stored.encode()
    if LONGEST_SAFE_DIGITS not in text.translate(_DIGITS_AS_ZERO):
        try:
            return orjson.loads(text)
        except ValueError:
            pass
    return json.loads(stored)
