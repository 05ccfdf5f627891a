"""The transport of an engine that is several processes: Redis Streams."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fluksio_core.hooks import hookimpl

if TYPE_CHECKING:
    from fluksio_core.interfaces import Transport
    from fluksio_core.settings import Settings


@hookimpl(trylast=True)
def transport(settings: Settings) -> Transport | None:
    if not settings.broker:
        return None
    from fluksio_transport_redis.streams import StreamsTransport

    return StreamsTransport(settings.broker)
