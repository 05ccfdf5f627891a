"""An engine with its API in front."""

import gc
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fluksio_core.engine import Engine
from fluksio_core.errors import Invalid
from fluksio_core.settings import Settings
from fluksio_core.tokens import Tokens
from fluksio_web.api_tokens import ApiTokens
from fluksio_web.app import create_app
from fluksio_web.server import Server


@contextmanager
def serve_engine(
    settings: Settings, listener: socket.socket, prepare: Callable[[Tokens], None] | None = None
) -> Iterator[Tokens]:
    """`prepare` is called before the first request is answered."""
    if "web" in settings.disabled:
        raise Invalid("Without the plugin `web` there is nothing to serve. Leave it enabled.")
    engine = Engine(settings)
    tokens = ApiTokens(engine.database)
    server = Server(create_app(engine, tokens), listener)
    if prepare:
        prepare(tokens)
    gc.freeze()  # collections need not walk the libraries again and again
    sys.setswitchinterval(0.001)  # a request must not wait 5 ms at each turn behind a busy run
    engine.start()
    server.start()
    try:
        yield tokens
    finally:
        engine.drain()  # the API stays up meanwhile, for those who wait for a run
        server.stop()
        engine.stop()
