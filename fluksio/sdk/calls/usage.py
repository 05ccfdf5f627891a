"""The calls of the plugin `usage`."""

from __future__ import annotations

from fluksio.sdk.calls import Calls


class UsageCalls(Calls):
    pass
