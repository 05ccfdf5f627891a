"""Reads a flow's inputs and settings from the command line, each by its declared dtype."""

import json
import os
import re
from argparse import Action, ArgumentParser
from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any, NamedTuple

from fluksio.cli.output import Json
from fluksio.errors import ClientError

BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)
NUMERIC = ("int", "float", "number")  # the last is a setting that is an int, but need not be
PYTHON_WORDS = {"True": True, "False": False, "None": None}
NUMBER = re.compile(r"[-+]?[\d_.]+(e[-+]?\d{1,3})?", re.IGNORECASE)
# 10.000 is ten thousand to some; and in 0,05 or 1,000 the comma does not make a list.
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}\.000")
COMMA_IN_NUMBER = re.compile(r"(?<![\d.])(0|[1-9]\d*),0\d")
MOST_LISTED = 50
WANTED = {
    "float": "a number such as 0.05 or 1e-3",
    "int": "a whole number such as 100 or 1e4",
    "number": "a number such as 3, 0.05 or 1e-3",
    "bool": "true or false",
    "secret": 'a secret\'s name as \'{"$secret": "name"}\'',
    "record": "a JSON object such as '{\"a\": 1}'",
    "list": "a JSON array such as '[1, 2]'",
    "artifact": "a file, a folder, sha256:<hex> or @run:<id>.<output>",
}


class Flags(NamedTuple):
    inputs: list[tuple[str, str | None]]
    """The flags that the verb does not know, each with its value if it has one."""
    own: set[str]
    """The names of the verb's own flags that were used."""

    def take(self, inputs: Collection[str], *names: str) -> list[str]:
        """Remove a `Yielding` flag under those of its names that no input has; give its values."""
        mine = set(names).difference(inputs)
        taken = [(name, text) for name, text in self.inputs if name in mine]
        self.inputs[:] = [(name, text) for name, text in self.inputs if name not in mine]
        for name, text in taken:
            if text is None:
                raise ClientError(f"--{name.replace('_', '-')} needs a value.")
        return [text for _, text in taken if text is not None]

    def take_one(self, inputs: Collection[str], *names: str) -> str | None:
        values = self.take(inputs, *names)
        if values[1:]:
            raise ClientError(f"--{names[0]} is given twice. Give it once.")
        return values[0] if values else None


class Yielding(Action):
    """A flag of the verb, unless the flow has an input of that name. `Flags.take` reads it."""


def _name(flag: str) -> str:
    return flag.removeprefix("--").replace("-", "_")


def split_flags(parser: ArgumentParser, words: list[str]) -> tuple[list[str], Flags]:
    """Tell the verb's arguments from the flow's. argparse would take `-1e-3` for a flag."""
    known = parser._option_string_actions
    kept: list[str] = []
    flags, rest = Flags([], set()), words[::-1]
    while rest:
        word = rest.pop()
        flag, equals, text = word.partition("=")
        if not word.startswith("--"):
            more = equals and kept and kept[-1].startswith("--param=")
            kept.append(f"--param={word}" if more else word)
            continue
        flag = flag if flag in known else f"--{_name(flag).replace('_', '-')}"
        action = known.get(flag)
        value = text if equals else None
        takes_value = action is None or action.nargs != 0
        if value is None and takes_value and rest and not rest[-1].startswith("--"):
            value = rest.pop()
        if action is None or isinstance(action, Yielding):
            flags.inputs.append((_name(flag), value))
        else:
            flags.own.add(_name(flag))
            kept.append(flag if value is None else f"{flag}={value}")
    return kept, flags


def refuse_clashes(flow: str, inputs: Collection[str], flags: Flags, assigned: list[str]) -> None:
    """A flag could mean the verb's or the flow's, unless --param gives the flow its own."""
    settled = {"seed", "param", *(_name(text.partition("=")[0].strip()) for text in assigned)}
    for name in sorted(flags.own.intersection(inputs) - settled):
        other = " and --wait-timeout S for the wait" if name == "timeout" else ""
        raise ClientError(
            f"--{name} is both a flag of this command and an input of flow '{flow}'. "
            f"Write --param {name}=VALUE for the input{other}."
        )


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


def _int_or_float(text: str) -> float:
    """1.0 stays a float, since a library may take it for a share where 1 is a count."""
    number = float_number(text)
    pointed = "." in text and "e" not in text.lower() and not THOUSANDS.fullmatch(text.strip())
    return whole_number(text) if number.is_integer() and not pointed else number


def _json(text: str) -> Any:
    try:
        return json.loads(text, parse_float=float_number)
    except ValueError:
        if text.lstrip().startswith(("{", "[", '"', "(")) or NUMBER.fullmatch(text.strip()):
            raise
        return PYTHON_WORDS.get(text, text)


def _specs(declared: list[Json]) -> dict[str, Json]:
    return {entry["spec"]["name"]: entry["spec"] for entry in declared}


def assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ClientError(f"--param or --set takes NAME=VALUE, not '{text}'.")
    return _name(name.strip()), value


class Inputs:
    def __init__(
        self,
        flow: str,
        declared: list[Json],
        upload: Callable[[str], Json],
        read_settings: Callable[[], list[Json]] = list,
    ) -> None:
        self._flow, self._upload, self._read_settings = flow, upload, read_settings
        self.specs = _specs(declared)
        self.read_range: Callable[[str, str], list[Any] | None] = lambda name, text: None
        """For a verb that has other ways to write several values than with commas."""

    @cached_property
    def settings(self) -> dict[str, Json]:
        """By `<node>.<setting>`. The engine is asked only if a name is no input's."""
        return _specs(self._read_settings())

    def spec(self, name: str) -> Json:
        if name in self.specs:
            return self.specs[name]
        if name in self.settings:
            return self.settings[name]
        kind, known = "input", list(self.specs)
        if "." in name:
            node = name.partition(".")[0]
            near = [setting for setting in self.settings if setting.startswith(f"{node}.")]
            kind, known = "setting", near or list(self.settings)
        listed = ", ".join(known[:MOST_LISTED]) + ", ..." * (len(known) > MOST_LISTED) or "none"
        raise ClientError(f"Flow '{self._flow}' has no {kind} '{name}'. Its {kind}s are: {listed}.")

    def read(self, flags: Flags, assignments: list[str], *, lists: bool) -> dict[str, list[Any]]:
        """The values given for each input: one, or with `lists` those of a `--param` list."""
        refuse_clashes(self._flow, self.specs, flags, assignments)
        given = [
            (name, self.read_range(name, text or "") or [self._flag(name, text)])
            for name, text in flags.inputs
        ]
        for name, text in map(assignment, assignments):
            given.append((name, self.values(name, text) if lists else [self.value(name, text)]))
        values: dict[str, list[Any]] = {}
        for name, choices in given:
            if values.setdefault(name, choices) is not choices:
                raise ClientError(f"{self._called(name)} is given twice. Give it once.")
        return values

    def _called(self, name: str) -> str:
        return f"{'Input' if name in self.specs else 'Setting'} '{name}'"

    def _flag(self, name: str, text: str | None) -> Any:
        if text is None and self.spec(name)["dtype"] != "bool":
            raise ClientError(
                f"--{name} needs a value. For one that starts with --, write --{name}=VALUE."
            )
        return True if text is None else self.value(name, text)

    def values(self, name: str, text: str) -> list[Any]:
        if ranged := self.read_range(name, text):
            return ranged
        if self.spec(name)["dtype"] == "secret" and '"$secret"' not in text:
            return [self.value(name, text)]  # whose refusal does not show it
        try:
            items = split_items(text, self.spec(name)["dtype"])
        except ValueError as error:
            raise ClientError(f"--param {name}={text} {error}.") from None
        return [self.value(name, *item) for item in items]

    def value(self, name: str, text: str, dtype: str | None = None) -> Any:
        spec = self.spec(name)
        dtype = dtype or spec["dtype"]
        if name not in self.specs and dtype != "str" and text.strip() in ("null", "None"):
            return None
        try:
            return self._parse(text, dtype, spec["item"])
        except (ValueError, KeyError, RecursionError):
            wanted = WANTED.get("artifact" if dtype == "image" else dtype, "JSON")
            listed = "," in text and dtype in (*NUMERIC, "bool")
            hint = f" For a run per value: `fluksio sweep --param {name}=A,B`." if listed else ""
            given = "the secret itself" if dtype == "secret" else f"'{text}'"
            raise ClientError(f"{self._called(name)} takes {wanted}, not {given}.{hint}") from None

    def _parse(self, text: str, dtype: str, item: str | None) -> Any:
        if dtype == "str":
            return text
        if dtype == "float":
            return float_number(text)
        if dtype == "int":
            return whole_number(text)
        if dtype == "number":
            return _int_or_float(text)
        if dtype == "bool":
            return BOOLEANS[text.strip().lower()]
        if dtype in ("artifact", "image") and not text.startswith("{"):
            if text.startswith(("sha256:", "@run:")):
                return text
            if not os.path.exists(text):
                raise ValueError
            return self._upload(text)
        if dtype == "list" and not text.lstrip().startswith("["):
            return [self._parse(*part, None) for part in split_items(text, item)]
        return _json(text) if dtype == "json" else json.loads(text, parse_float=float_number)
