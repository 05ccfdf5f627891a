"""The calls of the plugin `web`."""

from __future__ import annotations

from fluksio.sdk.calls import Calls


class DashboardCalls(Calls):
    pass
