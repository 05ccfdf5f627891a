"""Ranges as they are written: `uniform(0,1)`, `log(1e-4,1e-1)`, `int(16,256,16)`."""

import re
from fractions import Fraction
from typing import Any

from fluksio_core.encoding import Json
from fluksio_core.errors import Invalid
from fluksio_core.flows.model import Flow

CALL = re.compile(r"\s*(\w+)\s*\((.*)\)\s*", re.DOTALL)
FORMS = "uniform(LOW,HIGH[,STEP]), log(LOW,HIGH), int(LOW,HIGH[,STEP]) or a list of choices"
MAX_CHOICES = 1000
MAX_BOUND = 2**53  # up to here a float holds each whole number


def read_range(flow: Flow, name: str, given: Any) -> Json:
    """Either `choices`, or `low`, `high`, `step`, `log` and `whole`."""
    try:
        if isinstance(given, list):
            if not 0 < len(given) <= MAX_CHOICES:
                raise ValueError(f"Give from 1 to {MAX_CHOICES} choices")
            return {"choices": given}
        return _numeric(flow, name, given)
    except ValueError as error:
        raise Invalid(f"The range of '{name}' is not usable. {error}.") from None


def _numeric(flow: Flow, name: str, given: Any) -> Json:
    call = CALL.fullmatch(given) if isinstance(given, str) else None
    kind, parts = (call[1], call[2].split(",")) if call else ("", [])
    if len(parts) not in {"uniform": (2, 3), "int": (2, 3), "log": (2,)}.get(kind, ()):
        raise ValueError(f"Write {FORMS}")
    numbers = list(map(_bound, parts))
    whole = kind == "int" or _takes_whole(flow, name, parts, numbers)
    if whole and not all(number.is_integer() for number in numbers):
        raise ValueError("It takes whole numbers")
    low, high, *rest = map(int, numbers) if whole else numbers
    step = rest[0] if rest else 1 if whole else None
    if low >= high:
        raise ValueError("LOW must be less than HIGH")
    if kind == "log" and low <= 0:
        raise ValueError("On a log scale LOW must be above 0")
    if step is not None:
        span, stride = Fraction(repr(high)) - Fraction(repr(low)), Fraction(repr(step))
        if stride <= 0 or span % stride:
            raise ValueError("STEP must lead from LOW to HIGH exactly")
        if span / stride > MAX_BOUND:
            raise ValueError("It has more than 2^53 steps")
    return {"low": low, "high": high, "step": step, "log": kind == "log", "whole": whole}


def _bound(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        raise ValueError(f"'{text.strip()[:40]}' is not a number") from None
    if not abs(number) <= MAX_BOUND:
        raise ValueError("Its numbers must lie between -2^53 and 2^53")
    return number


def _takes_whole(flow: Flow, name: str, texts: list[str], numbers: list[float]) -> bool:
    if name in flow.inputs:
        return flow.inputs[name].spec.dtype == "int"
    node_id, _, key = name.partition(".")
    present = flow.by_id[node_id].settings.get(key) if node_id in flow.by_id else None
    # An int may be a rate that defaults to 0, so `uniform(0,1)` gives fractions all the same.
    written_whole = all(map(float.is_integer, numbers)) and "." not in "".join(texts)
    return type(present) is int and written_whole and numbers[1] > 1


def extremes(dimension: Json) -> list[Any]:
    """The values that, if the flow takes them, show that it takes all."""
    return dimension.get("choices") or [dimension["low"], dimension["high"]]


def params_at(space: Json, point: Json) -> Json:
    """A point holds a choice by its position, since the sampler takes no lists or records."""
    return {
        name: dimension["choices"][point[name]] if "choices" in dimension else point[name]
        for name, dimension in space.items()
    }
