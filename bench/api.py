"""A thin client for the HTTP API, so that the figures are the engine's and not a library's."""

import http.client
import json
import time
from typing import Any

from bench.measuring import PATIENCE_SECONDS, BenchError

HOST = "127.0.0.1"
PREFIX = "/api/v1"
# Well below the time after which servers drop a quiet connection.
MAX_IDLE_SECONDS = 1.0


class Api:
    """One kept-alive connection. http.client sets TCP_NODELAY whenever it connects."""

    def __init__(self, port: int, token: str) -> None:
        self._connection = http.client.HTTPConnection(HOST, port, timeout=PATIENCE_SECONDS)
        self.port, self.token = port, token
        self._last_used = time.monotonic()

    def get(self, path: str) -> Any:
        return json.loads(self.exchange("GET", path))

    def send(self, method: str, path: str, document: object) -> Any:
        return json.loads(self.exchange(method, path, json.dumps(document).encode()))

    def exchange(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        content_type: str = "application/json",
    ) -> bytes:
        if time.monotonic() - self._last_used > MAX_IDLE_SECONDS:
            self._connection.close()  # The next request reopens it.
        headers = {"Authorization": f"Bearer {self.token}"}
        if body is not None:
            headers["Content-Type"] = content_type
        try:
            self._connection.request(method, PREFIX + path, body, headers)
            response = self._connection.getresponse()
            answer = response.read()
        except (OSError, http.client.HTTPException) as error:
            raise BenchError(f"{method} {path} got no answer: {error!r}") from error
        self._last_used = time.monotonic()
        if response.status >= http.client.MULTIPLE_CHOICES:
            raise BenchError(f"{method} {path} answered {response.status}: {answer[:500]!r}")
        return answer

    def close(self) -> None:
        self._connection.close()


def is_healthy(port: int) -> bool:
    connection = http.client.HTTPConnection(HOST, port, timeout=10)
    try:
        connection.request("GET", f"{PREFIX}/utils/health-check/")
        return connection.getresponse().status == http.client.OK
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()
