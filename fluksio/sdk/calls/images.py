"""The calls of the plugin `images`."""

from __future__ import annotations

from fluksio.sdk.calls import Calls


class ImageCalls(Calls):
    pass
