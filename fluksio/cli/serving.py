"""`fluksio serve` and `fluksio executor`."""

from __future__ import annotations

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
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fluksio.cli.engines import engine_errors, serving, settings
from fluksio.errors import ApiError, ClientError
from fluksio.sdk.address import FOLDER, SERVE_LOCK, global_home, read_client_file, write_client_file

if TYPE_CHECKING:
    from fluksio_core.settings import Settings

FIRST_PORT = 8000
SETTINGS = {
    "max_runs": ("N", "runs at once on this machine's CPUs (4)"),
    "max_nodes": ("N", "nodes of one run at once"),
    "max_live": ("N", "nodes of live flows at once (64)"),
    "gpus": ("N", "GPUs to hand out; counted unless given"),
    "grace": ("S", "from SIGTERM to SIGKILL for a node (10)"),
    "drain": ("S", "for runs to end when this process is stopped (5)"),
    "lease": ("S", "of silence, after which an executor's runs are abandoned (30)"),
    "database": ("URL", "PostgreSQL, in place of SQLite"),
    "broker": ("URL", "Redis, to work with other processes"),
    "artifacts": ("URL", "an fsspec URL such as s3://bucket/prefix"),
}
LEVELS = ("debug", "info", "warning", "error", "critical")


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) <= 65535):
        raise ArgumentTypeError(f"'{text}' is not a number from 0 to 65535")
    return int(text)


def executor_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "A flag such as --max-runs can be a variable instead: FLUKSIO_MAX_RUNS."
    add, where = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    where("--data-dir", metavar="D", help=f"the data folder (./{FOLDER})")
    where("--global", dest="shared", action="store_true", help=f"use ~/{FOLDER}")
    for name, (metavar, text) in SETTINGS.items():
        add(f"--{name.replace('_', '-')}", metavar=metavar, help=text)
    add("--disable", action="append", metavar="PLUGIN", help="leave a plugin out")
    add("--log-level", default="info", type=str.lower, choices=LEVELS)
    add("--json", action="store_true", help="announce the start as a line of JSON")


def serve_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--host",
        default=os.environ.get("FLUKSIO_HOST") or "127.0.0.1",
        help="to listen on (127.0.0.1)",
    )
    add(
        "--port",
        type=_port,
        default=os.environ.get("FLUKSIO_PORT") or None,
        help="8000, or else the next free one",
    )
    add("--no-executor", action="store_true", help="only answer requests; needs --broker")
    executor_arguments(parser)


def _set_up(arguments: Namespace, *, alone: bool, executes: bool) -> Settings:
    gc.disable()  # nothing is garbage while the libraries load
    level = logging.getLevelNamesMapping()[arguments.log_level.upper()]
    logging.basicConfig(level=max(level, logging.WARNING), format="%(asctime)s %(message)s")
    logging.getLogger("fluksio_core").setLevel(level)
    # Celery reports a lost broker with a traceback for each attempt; we say it in one line.
    logging.getLogger("celery.worker.consumer").setLevel(
        level if level == logging.DEBUG else logging.CRITICAL
    )
    chosen = settings(
        global_home() if arguments.shared else arguments.data_dir,
        executes="all" if executes else "none",
        disabled=arguments.disable and frozenset(arguments.disable),
        **{name: getattr(arguments, name) for name in SETTINGS},
    )
    if not (alone or chosen.broker):
        raise ClientError(
            "Web processes and executors meet through Redis. Give --broker, or set FLUKSIO_BROKER."
        )
    chosen.create_home()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    return chosen


def _stay(arguments: Namespace, line: str, **facts: str) -> None:
    gc.set_threshold(20_000)  # a request makes many objects and hardly any cycle
    gc.enable()
    with suppress(KeyboardInterrupt):
        print(json.dumps(facts) if arguments.json else line, flush=True)
        while True:
            time.sleep(1)  # a signal may land on another thread; only this one acts on it


def executor(arguments: Namespace) -> int:
    chosen = _set_up(arguments, alone=False, executes=True)
    from fluksio_core.engine import Engine

    with engine_errors(), Engine(chosen) as engine:
        gc.freeze()
        name = engine.presence.id
        _stay(arguments, f"Executor {name} takes {chosen.max_runs} runs at once.", id=name)
    return 0


def serve(arguments: Namespace) -> int:
    chosen = _set_up(arguments, alone=not arguments.no_executor, executes=not arguments.no_executor)
    with _sole_server(chosen.home), _listen(arguments.host, arguments.port) as listener:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(arguments.host, arguments.host)
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"

        facts = {"url": url, "data_dir": str(chosen.home)}

        def advertise(tokens: Any) -> None:
            token = ""
            with suppress(ApiError):
                token = read_client_file(str(chosen.home)).get("token", "")
            token = token if tokens.holder(token) else tokens.mint("admin")
            write_client_file(str(chosen.home), url=url, token=token)
            facts["link"] = url + tokens.sign_in_path(tokens.find(token))

        with serving(chosen, listener, advertise):
            line = f"Fluksio is serving {url}, with its data in {chosen.home}"
            line += f"\nOpen {facts['link']} within an hour to sign in."
            _stay(arguments, line, **facts)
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
