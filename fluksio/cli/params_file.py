"""`--params FILE`: a file's entries as inputs and overrides, each read by its dtype."""

import json
import re
from collections.abc import Collection, Iterator
from datetime import date, time
from itertools import count
from typing import Any

from fluksio.cli.formats import Bare, load
from fluksio.cli.inputs import Inputs
from fluksio.cli.literals import NUMERIC, float_number, whole_number
from fluksio.errors import ClientError

MAX_VALUES = 1_000_000  # a few YAML aliases can stand for billions
SINGLE = (*NUMERIC, "bool", "str", "artifact", "image", "record", "secret")
TRUTH = "a truth value", "true, false"
ONLY_YAML_READS = re.compile(r"[-+]?(0[xob][\da-f_]+|\.inf|\.nan)", re.IGNORECASE)


def read_params(
    path: str, inputs: Inputs, taken: Collection[str], *, lists: bool
) -> dict[str, list[Any]]:
    """The values for each name that is not `taken`. With `lists` there may be several."""
    try:
        content = load(path)
        if not isinstance(content, dict):
            raise ValueError("It must hold names with their values, such as `lr: 0.1`.")
        reader, values, seen = Reader(inputs), {}, set()
        for name, entry in reader.entries(content):
            if name in seen:
                raise ValueError(f"'{name}' is given twice. Give it once.")
            seen.add(name)
            if name not in taken:
                values[name] = reader.values(name, entry, lists=lists)
    except RecursionError:
        raise ClientError(f"{path}: It is nested too deeply, or holds itself.") from None
    except OSError as error:
        raise ClientError(f"{error.filename or path}: {error.strerror}.") from None
    except (ValueError, ClientError) as error:
        raise ClientError(f"{path}: {error}") from None
    return values


class Reader:
    def __init__(self, inputs: Inputs) -> None:
        self._inputs, self._counter = inputs, count()

    def entries(self, content: dict[Any, Any]) -> Iterator[tuple[str, Any]]:
        """A table that is no input's value holds the settings of the node that it is named for."""
        for key, entry in content.items():
            name = str(key).replace("-", "_")
            if isinstance(entry, dict) and name not in self._inputs.specs and "." not in name:
                yield from ((f"{name}.{k}".replace("-", "_"), v) for k, v in entry.items())
            elif entry is not None or not self._is_node(name):  # all its lines are commented out
                yield name, entry

    def _is_node(self, name: str) -> bool:
        inputs = self._inputs
        return name not in inputs.specs and any(s.startswith(f"{name}.") for s in inputs.settings)

    def values(self, name: str, entry: Any, *, lists: bool) -> list[Any]:
        own_seed = name == "seed" and name not in self._inputs.specs
        spec: dict[str, Any] = (
            {"dtype": "int", "item": None} if own_seed else self._inputs.spec(name)
        )
        if (
            isinstance(entry, str)
            and not own_seed
            and (ranged := self._inputs.read_range(name, entry))
        ):
            return ranged
        several = isinstance(entry, list) and spec["dtype"] in SINGLE
        if several and not (lists and entry):
            raise ValueError(f"'{name}' takes one value. Only a sweep or a search takes several.")
        entries = entry if several else [entry]
        if own_seed:
            return list(map(_seed, entries))
        return [self._typed(name, each, spec["dtype"], spec["item"]) for each in entries]

    def _typed(self, name: str, entry: Any, dtype: str, item: str | None = None) -> Any:
        if dtype == "list" and item and isinstance(entry, list):
            return [self._typed(name, each, item) for each in entry]
        if dtype in NUMERIC and type(entry) is int:
            entry = str(entry)
        only_yaml = dtype != "str" and ONLY_YAML_READS.fullmatch(getattr(entry, "text", ""))
        if dtype in SINGLE and isinstance(entry, (str, Bare)) and not only_yaml:
            return self._inputs.value(name, str(entry), dtype)
        if entry == Bare("None", "None") and name not in self._inputs.specs:
            return None
        return self._plain(name, entry)

    def _plain(self, name: str, entry: Any) -> Any:
        """As JSON, where no dtype says what is meant."""
        if next(self._counter) > MAX_VALUES:
            raise ValueError(f"It stands for more than {MAX_VALUES} values. Use an artifact.")
        if isinstance(entry, dict):
            record = {str(key): self._plain(name, value) for key, value in entry.items()}
            if len(record) < len(entry):
                raise ValueError(f"A key in '{name}' is given twice. Give it once.")
            return record
        if isinstance(entry, list):
            return [self._plain(name, value) for value in entry]
        if isinstance(entry, Bare):
            return _unmistakable(name, entry)
        if isinstance(entry, (date, time)):
            return entry.isoformat()
        if entry is None or isinstance(entry, (str, int, float)):
            return entry
        raise ValueError(f"'{name}' holds a {type(entry).__name__}, which JSON cannot.")


def _seed(entry: Any) -> int | None:
    try:
        return None if entry is None else whole_number(str(entry))
    except ValueError:
        raise ValueError(f"A seed is a whole number, not '{entry}'.") from None


def _unmistakable(name: str, bare: Bare) -> Any:
    if isinstance(bare.value, str):
        what, ways = ("no value", "null") if bare.text == "None" else TRUTH
        raise ValueError(
            f"In '{name}', {bare} could be text or {what}. Write {ways} or {json.dumps(bare.text)}."
        )
    if isinstance(bare.value, float) and not ONLY_YAML_READS.fullmatch(bare.text):
        try:
            return float_number(bare.text.replace("_", ""))
        except ValueError:
            raise ValueError(f"In '{name}', {bare} is not a number that a float holds.") from None
    return bare.value
