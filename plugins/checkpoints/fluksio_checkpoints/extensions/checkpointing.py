"""Gives the runner's `fluksio` module `save_checkpoint` and `load_checkpoint`."""

from __future__ import annotations

import operator
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fluksio_checkpoints.extensions import placing
from fluksio_core.runtime import runner

NAME = "checkpoints"


@contextmanager
def sigterm_postponed() -> Iterator[None]:
    """A mask would not do: any other thread takes the signal, and the handler runs all the same."""
    handler, heard = signal.getsignal(signal.SIGTERM), []
    try:
        if callable(handler):
            signal.signal(signal.SIGTERM, lambda *arguments: heard.append(True))
    except ValueError:  # not the main thread, so no handler cuts in
        handler = None
    try:
        yield
    finally:
        if callable(handler):
            signal.signal(signal.SIGTERM, handler)
        if heard:
            signal.raise_signal(signal.SIGTERM)


def ask(call: runner.Call, **request: Any) -> None:
    """One answer says that the bytes have moved, and the other that the engine has recorded it."""
    with sigterm_postponed(), call.tape.exclusive():
        runner.write_frame(call.host, {"plugin": NAME, **request})
        answers = {**runner.read_frame(call.host), **runner.read_frame(call.host)}
    if "error" in answers:
        raise runner.NodeError(answers["error"])


def checked(call: runner.Call, steps: Any) -> dict[str, int]:
    try:
        counts = {port: operator.index(count) for port, count in steps.items()}
        if counts.keys() <= call.tags.keys() and all(0 <= n < 1 << 53 for n in counts.values()):
            return counts
    except (AttributeError, TypeError):
        pass
    raise runner.NodeError(
        f"`steps` is a dict of how many values each port has had, not {steps!r:.100}. "
        f"The node's ports are: {', '.join(call.tags) or 'none'}."
    )


def save_checkpoint(bytes_or_path: Any, steps: Any = None) -> None:
    call = runner.current_call("save_checkpoint")
    if NAME not in call.frame["handed"]:
        raise runner.NodeError(
            "A live flow has no run to resume. Save checkpoints in a batch flow."
        )
    if not isinstance(bytes_or_path, (bytes, bytearray, memoryview, str, os.PathLike)):
        raise TypeError(
            f"save_checkpoint takes bytes or a path, not a {type(bytes_or_path).__name__}. "
            "Serialize the object first."
        )
    counts = checked(call, {} if steps is None else steps)
    doubt = placing.doubt(sys._getframe(1)) if steps is None else ""
    # What other threads emit while the copy is made comes after the checkpoint.
    with sigterm_postponed(), call.tape.lock:
        path, reference = runner.stage_artifact(
            bytes_or_path, "", "application/octet-stream", call.frame["scratch"]
        )
        ask(call, op="save", path=path, reference=reference, steps=counts, doubt=doubt)
        call.frame["handed"][NAME] = reference


def load_checkpoint() -> str | None:
    call = runner.current_call("load_checkpoint")
    reference = call.frame["handed"].get(NAME)
    if reference is None:
        return None
    return runner.open_artifact(
        reference,
        call.frame["scratch"],
        lambda digest, path: ask(call, op="load", digest=digest, path=path),
    )


for function in (save_checkpoint, load_checkpoint):
    function.__module__ = "fluksio"  # so that pickles refer to them by name
    setattr(sys.modules["fluksio"], function.__name__, function)
# A handler that saves a checkpoint must not cut into the transfer of an artifact either.
runner.Call.ask = sigterm_postponed()(runner.Call.ask)  # type: ignore[method-assign]
