"""Loads JSON, YAML or TOML as people save them, and keeps how each bare value was written."""

import json
import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MAX_BYTES = 1 << 20
# Text to YAML 1.2, but true or false to YAML 1.1 and so to PyYAML, or nothing to Python.
DOUBTFUL = re.compile("(?i:yes|no|on|off)|None")


@dataclass(frozen=True)
class Bare:
    """A value without quotes. `1.10` is a number, unless it is given to an input of text."""

    text: str
    value: Any

    def __str__(self) -> str:
        return self.text


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"'{key}' is given twice")
        found[key] = value
    return found


def _bare_float(text: str) -> Bare:
    return Bare(text, float(text))


def _json(text: str) -> Any:
    return json.loads(text, object_pairs_hook=_unique, parse_float=_bare_float)


def _toml(text: str) -> Any:
    return tomllib.loads(text, parse_float=_bare_float)


def _yaml(text: str) -> Any:
    from ruamel.yaml import YAML
    from ruamel.yaml.constructor import SafeConstructor
    from ruamel.yaml.error import YAMLError

    class Constructor(SafeConstructor):
        def bare(self, node: Any) -> Bare:
            return Bare(node.value, SafeConstructor.yaml_constructors[node.tag](self, node))

        def text(self, node: Any) -> Any:
            text = self.construct_scalar(node)
            return Bare(text, text) if not node.style and DOUBTFUL.fullmatch(text) else text

    for tag in ("int", "float", "bool"):
        Constructor.add_constructor(f"tag:yaml.org,2002:{tag}", Constructor.bare)
    for tag in ("str", "timestamp", "value"):
        Constructor.add_constructor(f"tag:yaml.org,2002:{tag}", Constructor.text)
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = Constructor
    try:
        return yaml.load(text)
    except YAMLError as error:
        problem, mark = getattr(error, "problem", ""), getattr(error, "problem_mark", None)
        where = f" (line {mark.line + 1}, column {mark.column + 1})" if mark else ""
        if problem and problem.startswith("but "):  # the second half of a sentence
            problem = f"{getattr(error, 'context', '')}, {problem}"
        cause = re.sub(" with value .*", "", problem or str(error), flags=re.DOTALL)
        raise ValueError(f"{cause}{where}") from None
    except (KeyError, TypeError, AssertionError):  # a tag on a value that it does not fit
        raise ValueError("a tag, a key or the %YAML line cannot be read") from None


LOADERS: dict[str, Callable[[str], Any]] = {"JSON": _json, "TOML": _toml, "YAML": _yaml}
SUFFIXES = {".json": "JSON", ".toml": "TOML", ".yaml": "YAML", ".yml": "YAML"}


def _text(path: str) -> str:
    with open(path, "rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(f"It is over {MAX_BYTES >> 20} MiB. Pass large data as an artifact.")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeError:
        raise ValueError("It is neither UTF-8 nor UTF-16. Save it as UTF-8.") from None
    if not text.strip():  # valid TOML, but more likely what a failed export left
        raise ValueError("It is empty.")
    return re.sub("\r\n?", "\n", text)


def load(path: str) -> Any:
    """By the file's extension; a pipe has none, and is read as the first format that fits."""
    text = _text(path)
    named = [SUFFIXES[end] for end in Path(path.lower()).suffixes if end in SUFFIXES]
    *guesses, last = named[-1:] or LOADERS
    for guess in guesses:
        with suppress(ValueError):
            return LOADERS[guess](text)
    try:
        return LOADERS[last](text)
    except ValueError as error:
        raise ValueError(f"It is not valid {' or '.join([*guesses, last])}: {error}.") from None
