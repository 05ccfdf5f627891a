"""Bounds what one client may hold open, and how often it may guess a secret."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from ipaddress import ip_address

from flask import Request, Response, g, request
from werkzeug.exceptions import TooManyRequests

from fluksio_core.limits import limit

MAX_SOCKETS = limit("FLUKSIO_MAX_SOCKETS", 200, 900)  # each holds one of the server's threads
MAX_FAILED_SIGN_INS = limit("FLUKSIO_MAX_FAILED_SIGN_INS", 20, 1_000_000)
WINDOW = 60
MOST_CLIENTS = 100_000


def address_of(asked: Request) -> str:
    """A proxy on this machine or network is believed about whom it speaks for."""
    peer = asked.remote_addr or "::1"
    forwarded = asked.headers.get("X-Forwarded-For", "").rpartition(",")[2].strip()
    return forwarded[:64] if forwarded and ip_address(peer).is_private else peer


class Sockets:
    def __init__(self) -> None:
        self._open: Counter[tuple[str, str]] = Counter()
        self._lock = threading.Lock()

    def take(self) -> Callable[[], None]:
        """Count the current request as a socket, and return what ends that."""
        client = g.actor, address_of(request)
        with self._lock:
            if self._open[client] >= MAX_SOCKETS:
                raise TooManyRequests(
                    f"This token has {MAX_SOCKETS} sockets open from this address, which is the "
                    "limit (FLUKSIO_MAX_SOCKETS). Close some."
                )
            self._open[client] += 1

        def give_back() -> None:
            with self._lock:
                self._open -= Counter([client])

        return give_back


class Guesses:
    """Failed sign-ins and webhook calls, by the minute. Past the limit even a right one fails."""

    def __init__(self) -> None:
        self._failed: Counter[int] = Counter()
        self._ends_at = 0.0

    def _key(self) -> int:
        # Each webhook by itself, so that one misconfigured sensor shuts out no other.
        return hash((address_of(request), request.path.rstrip("/").rpartition("/")[0]))

    def check(self) -> None:
        if (left := self._ends_at - time.monotonic()) <= 0:
            self._failed.clear()
        elif self._failed[self._key()] >= MAX_FAILED_SIGN_INS:
            raise TooManyRequests(
                f"{MAX_FAILED_SIGN_INS} attempts from this address have failed within a minute "
                f"(FLUKSIO_MAX_FAILED_SIGN_INS). Try again in {left + 1:.0f} s.",
                retry_after=int(left + 1),
            )

    def note(self, reply: Response) -> Response:
        if reply.status_code in (401, 404) and len(self._failed) < MOST_CLIENTS:
            if not self._failed:
                self._ends_at = time.monotonic() + WINDOW
            self._failed[self._key()] += 1
        return reply
