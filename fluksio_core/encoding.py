"""Values as stored text. Unlike strict JSON it keeps NaN and the string "NaN" apart."""

import hashlib
import json
from typing import Any

Json = dict[str, Any]

# ASCII only, because PostgreSQL refuses NUL and both databases refuse lone surrogates.
dump = json.JSONEncoder(separators=(",", ":")).encode
canonical = json.JSONEncoder(separators=(",", ":"), sort_keys=True).encode


def digest(value: Any) -> str:
    return hashlib.sha256(canonical(value).encode()).hexdigest()


def storable(text: str) -> str:
    """Free text as a text column can hold it."""
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\x00")
