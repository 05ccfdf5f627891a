"""The calls of the plugin `search`."""

from __future__ import annotations

from fluksio.sdk.calls import Calls


class SearchCalls(Calls):
    pass
