"""Serves the app with gunicorn's threaded worker, in this process and with no arbiter.

It leans on gunicorn's internals, which is why setup.cfg bounds its version.
"""

import logging
import os
import select
import selectors
import socket
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from flask import Flask
from gunicorn.config import Config
from gunicorn.glogging import Logger
from gunicorn.http import wsgi
from gunicorn.http.body import LengthReader
from gunicorn.workers.gthread import PollableMethodQueue, ThreadWorker

from fluksio_core.threads import Threads

# Threads come and go with the requests. A socket or a long poll holds one for as long as it lasts.
THREADS = 1000
KEEPALIVE_SECONDS = 75
LINGER_MS = 50
CLOSING_SECONDS = 2
SHORT_BODY = 1 << 16


class Body:
    """A request body of known length, read in one piece where gunicorn's takes 1 KB at a time."""

    def __init__(self, reader: LengthReader) -> None:
        self._reader = reader

    def read(self, size: int | None = -1) -> bytes:
        reader = self._reader
        size = reader.length if size is None or size < 0 else min(size, reader.length)
        data: bytes = reader.unreader.take_buffered() if size else b""
        if len(data) > size:
            reader.unreader.unread(data[size:])
            data = data[:size]
        while len(data) < size:
            more = reader.unreader.sock.recv(size - len(data), socket.MSG_WAITALL)
            if not more:
                reader.length = 0  # or gunicorn would try to drain the rest
                raise ConnectionResetError("The body ended before its declared length.")
            data += more
        reader.length -= size
        return data


class Gathered(list[bytes]):
    sendall = list.append


class Reply(wsgi.Response):  # type: ignore[misc]
    """Sends the headers and a short body at once, so that the client is woken only once."""

    def write(self, data: bytes) -> None:
        if self.headers_sent or len(data) > SHORT_BODY:
            super().write(data)
            return
        sock, gathered = self.sock, Gathered()
        self.sock: Any = gathered
        try:
            super().write(data)
        finally:
            self.sock = sock
        sock.sendall(b"".join(gathered))


class Wakeups(PollableMethodQueue):  # type: ignore[misc]
    """Stays open for the requests that outlast the server: its number could go to another file."""

    __del__ = PollableMethodQueue.close

    def close(self) -> None:
        pass


def _shut(connections: Iterable[Any], how: int) -> None:
    for connection in connections:
        with suppress(OSError):
            connection.sock.shutdown(how)


class Server(ThreadWorker):  # type: ignore[misc]
    def __init__(self, app: Flask, listener: socket.socket) -> None:
        config = Config()
        options = {"threads": THREADS, "worker_connections": 2 * THREADS, "graceful_timeout": 0}
        for name, value in (options | {"keepalive": KEEPALIVE_SECONDS}).items():
            config.set(name, value)
        config.set("limit_request_line", 0)  # a comparison names many runs
        logger = Logger(config)
        logger.error_log.setLevel(max(logging.WARNING, logging.getLogger().level))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        super().__init__(0, os.getppid(), [listener], None, 0, config, logger)
        self.wsgi, wsgi.Response = app, Reply
        self.tpool, self.poller = self.get_thread_pool(), selectors.DefaultSelector()
        self.method_queue = Wakeups()
        self.method_queue.init()
        self._busy: set[Any] = set()
        self._answering: set[Any] = set()
        self._thread = threading.Thread(target=self.run, name="http", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self.handle_exit(None, None)
        self._thread.join()
        # Requests under way are answered. Sockets notice that the engine has closed, and say so.
        _shut(self._busy - self._answering, socket.SHUT_RD)
        deadline = time.monotonic() + CLOSING_SECONDS
        while self._busy and time.monotonic() < deadline:
            time.sleep(0.002)
        _shut(list(self._busy), socket.SHUT_RDWR)
        self.tmp.close()

    def get_thread_pool(self) -> Threads:
        return Threads(THREADS, "http")

    def enqueue_req(self, conn: Any) -> None:
        self._busy.add(conn)
        super().enqueue_req(conn)

    def notify(self) -> None:
        """There is no arbiter to reassure."""

    def is_parent_alive(self) -> bool:
        return True

    def handle(self, conn: Any) -> Any:
        try:
            # A client's next request is usually near; handing it through the poller costs more.
            while (outcome := super().handle(conn)) is True and self._continues(conn):
                pass
            if not outcome:
                conn.close(graceful=True)  # here, since it can wait, and the poller must not
            return outcome
        except OSError:
            return False
        finally:
            self._busy.discard(conn)

    def _continues(self, conn: Any) -> bool:
        poll = select.poll()
        poll.register(conn.sock, select.POLLIN)
        return bool(self.alive and not conn.parser.unreader.buf.tell() and poll.poll(LINGER_MS))

    def handle_request(self, req: Any, conn: Any) -> Any:
        if isinstance(req.body.reader, LengthReader):
            req.body.read = Body(req.body.reader).read
        self._answering.add(conn)
        try:
            return super().handle_request(req, conn)
        finally:
            self._answering.discard(conn)
