"""Tells from where a checkpoint is saved whether its state may be out of step with the curves.

A loop that saves before a step and one that saves after it, but before its yield, do the same
things in the same order. So no count is right for both, and all that can be done is to say so.
"""

from __future__ import annotations

import signal
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from fluksio_core.runtime import runner


def doubt(frame: Any) -> str:
    """The cause, if any: `thread`, `handler` or `order`; or `at <place>` if no source tells."""
    stack = []
    while frame and frame.f_code is not runner.Call.run.__code__:
        stack.append(frame)
        frame = frame.f_back
    if frame is None:
        return "thread"
    if set(handlers()) & {frame.f_code for frame in stack}:
        return "handler"
    places = (emits_later(frame.f_code.co_filename, frame.f_lineno) for frame in stack)
    later = next((later for later in places if later is not None), None)
    if later is None:
        return f"at {hash(tuple((frame.f_code.co_filename, frame.f_lineno) for frame in stack))}"
    return "order" if later else ""


def handlers() -> Iterator[Any]:
    """The code of each signal's handler: a function, a method, a partial or a callable object."""
    for number in signal.valid_signals():
        handler: Any = signal.getsignal(number)
        handler = getattr(handler, "func", handler)
        if callable(handler):
            yield getattr(handler, "__code__", None) or getattr(handler.__call__, "__code__", None)


@lru_cache(256)
def emits_later(file: str, line: int) -> bool | None:
    """Whether the innermost emitting loop around a line emits after it; None if there is none."""
    import ast
    import linecache

    if runner.is_library(file):
        return None
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):
        return None

    def is_emission(part: Any) -> bool:
        called = getattr(part, "func", None)
        name = getattr(called, "id", None) or getattr(called, "attr", None)
        return name == "emit" or isinstance(part, (ast.Yield, ast.YieldFrom))

    loops = [p for p in ast.walk(tree) if isinstance(p, (ast.For, ast.AsyncFor, ast.While))]
    for loop in reversed(loops):
        if loop.lineno <= line <= (loop.body[-1].end_lineno or 0):
            parts: Any = (part for statement in loop.body for part in ast.walk(statement))
            if lines := [part.lineno for part in parts if is_emission(part)]:
                return bool(max(lines) > line)
    return None
