"""`fluksio serve`."""

import errno
import fcntl
import gc
import json
import logging
import os
import signal
import socket
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from fluksio.cli.engines import serving, settings
from fluksio.errors import ApiError, ClientError
from fluksio.sdk.address import FOLDER, SERVE_LOCK, global_home, read_client_file, write_client_file

FIRST_PORT = 8000
LEVELS = ("debug", "info", "warning", "error", "critical")


def _within(kind: Callable[[str], Any], least: int, most: int = 10**6) -> Callable[[str], Any]:
    def read(text: str) -> Any:
        with suppress(ValueError):
            if least <= kind(text) <= most:
                return kind(text)
        raise ArgumentTypeError(f"'{text}' is not a number from {least} to {most}")

    return read


def serve_arguments(parser: ArgumentParser) -> None:
    add, where = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    where("--data-dir", metavar="D", help=f"the data folder (FLUKSIO_DATA_DIR; ./{FOLDER})")
    where("--global", dest="shared", action="store_true", help=f"use ~/{FOLDER}")
    add("--host", default="127.0.0.1", help="the address to listen on (127.0.0.1)")
    add("--port", type=_within(int, 0, 65535), help="8000, or else the next free one")
    add("--max-runs", type=_within(int, 1, 1000), metavar="N", help="runs at once (4)")
    add("--max-nodes", type=_within(int, 1), metavar="N", help="nodes of one run at once")
    add("--gpus", type=_within(int, 0), metavar="N", help="GPUs, for a plugin that hands them out")
    add("--grace", type=_within(float, 0), metavar="S", help="from SIGTERM to SIGKILL (10)")
    add("--drain", type=_within(float, 0), metavar="S", help="for runs to end when stopping (5)")
    add("--database", metavar="URL", help="a PostgreSQL URL (FLUKSIO_DATABASE)")
    add("--artifacts", metavar="URL", help="an fsspec URL (FLUKSIO_ARTIFACTS)")
    add("--disable", action="append", default=[], metavar="PLUGIN", help="leave a plugin out")
    add("--log-level", default="info", type=str.lower, choices=LEVELS)
    add("--json", action="store_true", help="announce the address as a line of JSON")


def serve(arguments: Namespace) -> int:
    gc.disable()  # nothing is garbage while the libraries load
    level = logging.getLevelNamesMapping()[arguments.log_level.upper()]
    logging.basicConfig(level=max(level, logging.WARNING), format="%(asctime)s %(message)s")
    logging.getLogger("fluksio_core").setLevel(level)
    home = arguments.data_dir or os.environ.get("FLUKSIO_DATA_DIR") or FOLDER
    names = ("max_runs", "max_nodes", "gpus", "grace", "drain", "database", "artifacts")
    chosen = settings(
        global_home() if arguments.shared else os.path.expanduser(home),
        disabled=frozenset(arguments.disable),
        **{name: getattr(arguments, name) for name in names},
    )
    chosen.create_home()
    with _sole_server(chosen.home), _listen(arguments.host, arguments.port) as listener:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(arguments.host, arguments.host)
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        signal.signal(signal.SIGTERM, signal.default_int_handler)

        facts = {"url": url, "data_dir": str(chosen.home)}

        def advertise(tokens: Any) -> None:
            token = ""
            with suppress(ApiError):
                token = read_client_file(str(chosen.home)).get("token", "")
            token = token if tokens.holder(token) else tokens.mint("admin")
            write_client_file(str(chosen.home), url=url, token=token)
            facts["link"] = url + tokens.sign_in_path(tokens.find(token))

        with serving(chosen, listener, advertise), suppress(KeyboardInterrupt):
            gc.enable()
            line = f"Fluksio is serving {url}, with its data in {chosen.home}"
            line += f"\nOpen {facts['link']} within an hour to sign in."
            print(json.dumps(facts) if arguments.json else line, flush=True)
            while True:
                time.sleep(1)  # a signal may land on another thread; only this one acts on it
    return 0


@contextmanager
def _sole_server(home: Path) -> Iterator[None]:
    with open(home / SERVE_LOCK, "a+") as lock:
        for patience in (0.05, 0.2, 0):  # a client holds the lock for an instant, to look
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                time.sleep(patience)
        else:
            url = read_client_file(str(home)).get("url", "its port")
            raise ClientError(
                f"{home} is already served by process {(home / SERVE_LOCK).read_text()} at {url}. "
                "Use that engine, stop it, or choose another --data-dir."
            )
        lock.truncate(0)
        print(os.getpid(), end="", file=lock, flush=True)
        yield


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for candidate in range(FIRST_PORT, FIRST_PORT + 1000) if port is None else [port]:
        try:
            return socket.create_server((host, candidate), family=family, backlog=2048)
        except OSError as error:
            if port is not None or error.errno != errno.EADDRINUSE:
                raise ClientError(
                    f"Cannot listen on {host}:{candidate}: {error.strerror}. "
                    "Choose another --host or --port."
                ) from None
    raise ClientError(f"No port from {FIRST_PORT} on is free. Choose one with --port.")
