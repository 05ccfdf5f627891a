"""Has a live node's yields leave whole and at once, each as a line of JSON on the tape.

A run's tape holds a record for each port, which would let a consumer of two ports see one value
of a yield without the other.
"""

from __future__ import annotations

import os
from functools import partial
from typing import Any

from fluksio_core.runtime import runner


def publish(call: Any, values: dict[str, Any]) -> None:
    for port in values.keys() - call.tags.keys():
        raise call.undeclared(port)
    text = runner.port_json
    pairs = (f"{text(port, port)}:{text(port, value)}" for port, value in values.items())
    call.tape.write(("{" + ",".join(pairs) + "}\n").encode())
    call.tell(op="loaded")  # any frame has the host read the tape now


def before_call(frame: dict[str, Any]) -> None:
    call: Any = runner.Call.current
    if "lasting" in frame:
        call.publish = partial(publish, call)
        if os.path.isdir(frame["scratch"]):  # the artifacts that the last call loaded
            import shutil

            shutil.rmtree(frame["scratch"], ignore_errors=True)
