"""Shares this machine's cores among the nodes at work, which would each take all for BLAS."""

from __future__ import annotations

import math
import os
from typing import TYPE_CHECKING

from fluksio_core.hooks import hookimpl

if TYPE_CHECKING:
    from fluksio_core.interfaces import Placement
    from fluksio_core.runs.calls import NodeCall

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Plugin:
    def __init__(self) -> None:
        self._at_work: set[NodeCall] = set()

    @hookimpl(optionalhook=True)
    def runner_extensions(self) -> list[str]:
        return [f"{__name__}.threads"]

    @hookimpl(trylast=True)
    def node_starting(self, call: NodeCall, placement: Placement) -> None:
        if placement.machine:
            return
        self._at_work.add(call)
        # A sweep's first run is alone for a moment only. And all its runs should round alike.
        rivals = max(len(self._at_work), call.run.engine.settings.max_runs * bool(call.run.group))
        asked = (call.node.document["resources"] or {}).get("cpus")
        share = math.ceil(asked) if asked else CORES // rivals
        threads = max(1, call.notes.pop("threads", share))  # another plugin may have chosen
        if threads < CORES:
            call.notes["threads"], call.handed["threads"] = threads, (threads, CORES)

    @hookimpl
    def node_finished(self, call: NodeCall) -> None:
        self._at_work.discard(call)
