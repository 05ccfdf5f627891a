"""Values as bytes that compare as the values do, and so alike on every database.

A key opens with its kind. UTF-8 never has those bytes, so no search for text finds them.
"""

import hashlib
import math
import struct
import sys
from collections.abc import Iterable
from typing import Any

from fluksio_core.flows.values import is_reference

NUMBER, TEXT, LIST, BOOLEAN, RECORD, NAN = (bytes([kind]) for kind in range(0xF8, 0xFE))
AFTER_ALL_TEXT = b"\xff"
LONGEST_LIST = 1000  # no filter has room for a longer one
LARGEST_EXACT = 1 << 53
_pack = struct.Struct(">d").pack
_INVERTED = bytes(range(255, -1, -1))


def bit_of(key: bytes) -> int:
    """A key's kind, as a member of a set of kinds. NaN counts as a number."""
    return 1 if key == NAN else 1 << (key[0] - NUMBER[0])


def utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def text_key(text: str) -> bytes:
    return TEXT + utf8(text)


def tags_key(tags: Iterable[str]) -> bytes:
    """Each tag stands between two NULs."""
    return text_key("\0".join(["", *tags, ""]))


def _float_key(number: float) -> bytes:
    if number >= 0:  # the sign bit is set, so that these come after the negative ones
        return NUMBER + _pack(-number or -0.0)
    return NUMBER + _pack(number).translate(_INVERTED) if number < 0 else NAN


def int_key(number: int) -> bytes:
    """One that no float equals is the next float below it, and then what is left over."""
    if -LARGEST_EXACT <= number <= LARGEST_EXACT:
        return _float_key(float(number))
    below = float(max(-sys.float_info.max, min(number, sys.float_info.max)))
    if below > number:
        below = math.nextafter(below, -math.inf)
    rest = number if math.isinf(below) else number - int(below)
    if not rest:
        return _float_key(below)
    length = (rest.bit_length() + 7) // 8
    size = (1 << 31) + (length if rest > 0 else -length)
    return _float_key(below) + size.to_bytes(4) + (rest % (1 << 8 * length)).to_bytes(length)


def _list_key(items: list[Any]) -> bytes:
    if len(items) > LONGEST_LIST:
        return LIST
    parts = [key_of(item) or b"" for item in items]
    joined = b"".join(len(part).to_bytes(4) + part for part in parts)
    return LIST + hashlib.sha256(joined).digest()[:16]


_KEYS: dict[type, Any] = {
    float: _float_key,
    int: int_key,
    str: text_key,
    bool: lambda value: BOOLEAN + bytes([value]),
    list: _list_key,
    dict: lambda value: text_key(value["digest"]) if is_reference(value) else RECORD,
    type(None): lambda value: None,
}


def key_of(value: Any) -> bytes | None:
    """Null has none, and an artifact has that of its digest."""
    key: bytes | None = _KEYS[type(value)](value)
    return key
