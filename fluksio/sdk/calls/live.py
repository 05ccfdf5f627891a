"""The calls of the plugin `live`."""

from __future__ import annotations

from fluksio.sdk.calls import Calls


class LiveCalls(Calls):
    pass
