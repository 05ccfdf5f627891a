"""Numbers, lists and JSON as people type them. What cannot be read raises `ValueError`."""

import json
import re
from typing import Any

NUMERIC = ("int", "float", "number")  # the last is a setting that is an int, but need not be
PYTHON_WORDS = {"True": True, "False": False, "None": None}
NUMBER = re.compile(r"[-+]?[\d_.]+(e[-+]?\d{1,3})?", re.IGNORECASE)
NOT_FINITE = re.compile(r"[-+]?(inf|nan)", re.IGNORECASE)
LEADING_ZERO = re.compile(r"0\d")
# 10.000 is ten thousand to some; and in 0,05 or 1,000 the comma does not make a list.
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}\.000")
COMMA_IN_NUMBER = re.compile(r"(?<![\d.])(0|[1-9]\d*),0\d")


def split_values(text: str) -> list[str]:
    """Split at the commas that are outside brackets and double quotes."""
    parts, depth = [""], 0
    for token in re.findall(r'"(?:[^"\\]|\\.)*"|.', text, re.DOTALL):
        depth += (token in ("[", "{", "(")) - (token in ("]", "}", ")"))
        if token == "," and depth <= 0:
            parts.append("")
        else:
            parts[-1] += token
    if depth and "," in text:
        raise ValueError("has a bracket without its partner. Put that value in double quotes")
    if not all(map(str.strip, parts)):
        raise ValueError("has an empty value. Look at its commas")
    return [part.strip() for part in parts]


def split_items(text: str, dtype: str | None) -> list[tuple[str, str]]:
    """The values of a list, each with the dtype to read it by. Quotes protect a string's commas."""
    if dtype in NUMERIC and COMMA_IN_NUMBER.search(text):
        raise ValueError("seems to have a comma inside a number. Write 0.05 or 1000")
    return [
        (part, "json" if dtype is None or (dtype == "str" and part[0] == '"') else dtype)
        for part in split_values(text)
    ]


def whole_number(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        from fractions import Fraction

        exact = Fraction(text) if NUMBER.fullmatch(text.strip()) else None
        if exact is None or exact.denominator != 1 or THOUSANDS.fullmatch(text.strip()):
            raise
        return int(exact)


def float_number(text: str) -> float:
    number = float(text)
    has_digits = any(digit in text.lower().partition("e")[0] for digit in "123456789")
    if has_digits and abs(number) in (0, float("inf")):  # beyond what a float can hold
        raise ValueError
    return number


def int_or_float(text: str) -> float:
    """1.0 stays a float, since a library may take it for a share where 1 is a count."""
    number = float_number(text)
    pointed = "." in text and "e" not in text.lower() and not THOUSANDS.fullmatch(text.strip())
    return whole_number(text) if number.is_integer() and not pointed else number


def number_or_json(text: str) -> Any:
    """For a setting that is None, and so has no type to go by."""
    parts = [part.strip() for part in text.split(",")]
    if not all(NUMBER.fullmatch(part) or NOT_FINITE.fullmatch(part) for part in parts):
        return json_or_word(text)
    if parts[1:] or LEADING_ZERO.match(parts[0]):
        raise ValueError
    try:
        return json_or_word(text) if NUMBER.fullmatch(parts[0]) else float(text)
    except ValueError:  # such as .5
        return int_or_float(text)


def json_or_word(text: str) -> Any:
    try:
        return json.loads(text, parse_float=float_number)
    except ValueError:
        if text.lstrip().startswith(("{", "[", '"', "(")) or NUMBER.fullmatch(text.strip()):
            raise
        return PYTHON_WORDS.get(text, text)
