"""Gives a verb its engine: a running one, or one that it boots for itself."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from fluksio.errors import ClientError
from fluksio.sdk.address import FOLDER, NoEngine, nearest_home
from fluksio.sdk.client import Client, Json

if TYPE_CHECKING:
    import socket

    from fluksio_core.settings import Executes, Settings
    from fluksio_core.tokens import Tokens


def engine_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--url", default="", help="the engine (FLUKSIO_URL; else the nearest)")
    parser.add_argument("--token", default="", help="its token (FLUKSIO_TOKEN)")
    parser.add_argument("--local", action="store_true", help="boot an engine for this command")
    parser.add_argument("--json", action="store_true", help="print JSON")


def one_run_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", help="a run's id, or the start of one")
    engine_arguments(parser)


@contextmanager
def engine_errors() -> Iterator[None]:
    from fluksio_core.errors import FluksioError

    try:
        yield
    except FluksioError as error:
        raise ClientError(str(error)) from error


@contextmanager
def connect(
    arguments: Namespace, executes: Executes = "none", *, writes: bool = False
) -> Iterator[Client]:
    """A client. `arguments.local` says afterwards whether its engine ends with the command."""
    if arguments.local and arguments.url:
        raise ClientError("--local boots an engine here, and --url names another. Give one.")
    client = None
    try:
        client = None if arguments.local else Client(arguments.url, arguments.token)
    except NoEngine:
        arguments.local = True
    if client:
        yield client
        return
    import socket
    import tempfile

    with ExitStack() as cleanup:
        home = nearest_home()
        if home is None:  # looking at runs must not leave a data folder behind
            lasting = writes or executes != "none"
            home = FOLDER if lasting else cleanup.enter_context(tempfile.TemporaryDirectory())
        listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        tokens = cleanup.enter_context(
            serving(settings(home, executes=executes, drain=0, broker=""), listener)
        )
        yield Client(url, tokens.mint("local", temporary=True))


def named_runs(client: Client, ids: list[str]) -> list[Json]:
    """Read them all first, so that a wrong id changes nothing."""
    return list({run["id"]: run for run in map(client.run, ids)}.values())


def settings(home: str | None, **chosen: Any) -> Settings:
    from fluksio_core.settings import Settings

    with engine_errors():
        return Settings.from_environment(home, **chosen)


@contextmanager
def serving(
    settings: Settings, listener: socket.socket, prepare: Callable[[Tokens], None] | None = None
) -> Iterator[Tokens]:
    """Run an engine and its API for the length of the block."""
    with engine_errors():
        from fluksio_web.serving import serve_engine

        with serve_engine(settings, listener, prepare) as tokens:
            yield tokens
