"""The calls of the plugin `query`."""

from __future__ import annotations

from fluksio.sdk.calls import Calls


class QueryCalls(Calls):
    pass
