"""The calls of the plugin `provenance`."""

from __future__ import annotations

from fluksio.sdk.calls import Calls


class ProvenanceCalls(Calls):
    pass
