"""Reads a flow's inputs and settings from the command line, each by its declared dtype."""

import json
import os
from collections.abc import Callable
from functools import cached_property
from typing import Any

from fluksio.cli.flags import Flags, assignment, refuse_clashes
from fluksio.cli.literals import (
    NUMERIC,
    float_number,
    int_or_float,
    json_or_word,
    number_or_json,
    split_items,
    whole_number,
)
from fluksio.cli.output import Json
from fluksio.errors import ClientError

BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)
MOST_LISTED = 50
WANTED = {
    "float": "a number such as 0.05 or 1e-3",
    "int": "a whole number such as 100 or 1e4",
    "number": "a number such as 3, 0.05 or 1e-3",
    "bool": "true or false",
    "anything": "one number, a word or JSON, such as '\"007\"' for digits as text",
    "secret": 'a secret\'s name as \'{"$secret": "name"}\'',
    "record": "a JSON object such as '{\"a\": 1}'",
    "list": "a JSON array such as '[1, 2]'",
    "artifact": "a file, a folder, sha256:<hex> or @run:<id>.<output>",
}


def _specs(declared: list[Json]) -> dict[str, Json]:
    return {entry["spec"]["name"]: entry["spec"] for entry in declared}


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
        if name not in self.specs and spec["dtype"] == dtype == "json":
            dtype = "anything"
        try:
            return self._parse(text, dtype, spec["item"])
        except (ValueError, KeyError, RecursionError):
            wanted = WANTED.get("artifact" if dtype == "image" else dtype, "JSON")
            listed = "," in text and dtype in (*NUMERIC, "bool", "anything")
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
            return int_or_float(text)
        if dtype == "anything":
            return number_or_json(text)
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
        return json_or_word(text) if dtype == "json" else json.loads(text, parse_float=float_number)
