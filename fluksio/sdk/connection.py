"""HTTP to an engine, on a kept-alive connection per thread."""

import http.client
import json
import os
import select
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from fluksio.errors import ApiError

TIMEOUT = 300.0


def _plain(value: Any) -> Any:
    from fluksio.sdk.runtime import runner

    return runner.plain(value)


to_json = json.JSONEncoder(default=_plain).encode


def route(*parts: str) -> str:
    if "" in parts:  # it would address the list of such things instead
        raise ApiError(404, f"An empty name or id names none of the {parts[0]}. Give one.")
    return "".join("/" + quote(str(part), safe=":") for part in parts)


class Connection:
    def __init__(self, url: str, token: str) -> None:
        self.url = url
        try:
            self._parts = urlsplit(url)
            self._port = self._parts.port
        except ValueError as error:
            raise ApiError(0, f"'{url}' is not a URL: {error}.") from None
        if self._parts.scheme not in ("http", "https") or not self._parts.hostname:
            raise ApiError(0, f"'{url}' is not an engine's URL, such as http://127.0.0.1:8000.")
        if not (token.isascii() and token.isprintable()):
            raise ApiError(0, "The token holds a character that no token has. Copy it again.")
        # JSON5 has NaN and Infinity, so that they stay apart from the strings of those names.
        self._headers = {"Authorization": f"Bearer {token}", "Accept": "application/json5"}
        self._kept = threading.local()

    def _connect(self) -> http.client.HTTPConnection:
        secure = self._parts.scheme == "https"
        kind = http.client.HTTPSConnection if secure else http.client.HTTPConnection
        return kind(self._parts.hostname or "", self._port, timeout=TIMEOUT, blocksize=1 << 20)

    def _take(self) -> http.client.HTTPConnection:
        pid, kept = vars(self._kept).pop("connection", (0, None))
        if kept is None or pid != os.getpid() or kept.sock is None:
            return self._connect()
        poll = select.poll()
        poll.register(kept.sock, select.POLLIN)
        if poll.poll(0):  # the engine has closed it since
            kept.close()
        return kept  # type: ignore[no-any-return]

    @contextmanager
    def open(
        self, method: str, path: str, body: Any = None, size: int | None = None, /, **query: Any
    ) -> Iterator[http.client.HTTPResponse]:
        """A successful response, to be read as a stream."""
        given = {name: value for name, value in query.items() if value not in ("", None)}
        target = f"{self._parts.path}/api/v1{path}" + (f"?{urlencode(given)}" if given else "")
        headers = self._headers | ({} if size is None else {"Content-Length": str(size)})
        connection, response = self._take(), None
        try:
            # A refusal may come before the whole body is sent.
            with suppress(BrokenPipeError, ConnectionResetError):
                connection.request(method, target, body, headers)
            response = connection.getresponse()
            if response.status >= 300:
                raise _refusal(response)
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            raise self.lost(error) from None
        except BaseException:
            connection.close()
            raise
        try:
            yield response
        finally:
            if response.isclosed() and not response.length:
                self._kept.connection = os.getpid(), connection
            else:
                response.close()
                connection.close()

    def lost(self, error: object) -> ApiError:
        return ApiError(0, f"The engine at {self.url} cannot be reached: {error}. Is it running?")

    def read(self, response: http.client.HTTPResponse, size: int | None = None) -> bytes:
        try:
            return response.read(size)
        except (OSError, http.client.HTTPException) as error:
            raise self.lost(error) from None

    def call(self, method: str, path: str, body: Any = None, /, **query: Any) -> Any:
        try:
            data = None if body is None else to_json(body).encode()
        except (TypeError, ValueError) as error:
            raise ApiError(422, f"A value cannot be sent: {error}. Pass an artifact.") from None
        with self.open(method, path, data, **query) as response:
            text = self.read(response)
        try:
            return json.loads(text or "null")
        except ValueError:
            raise ApiError(0, f"What answers at {self.url} is not a Fluksio engine.") from None


def _refusal(response: http.client.HTTPResponse) -> ApiError:
    try:
        fields = json.loads(response.read())
        return ApiError(response.status, str(fields.pop("detail")), fields)
    except (ValueError, KeyError, TypeError, AttributeError):
        detail = f"The server answered {response.status} {response.reason}. Is it a Fluksio engine?"
        return ApiError(response.status, detail)
