"""The Client's methods, a module for each subject."""

from __future__ import annotations

from typing import Any

from fluksio.sdk.address import locate
from fluksio.sdk.connection import Connection, route

Json = dict[str, Any]


class Calls:
    def __init__(self, url: str = "", token: str = "") -> None:
        self.url, self.token = locate(url, token)
        self._http = Connection(self.url, self.token)
        self.request = self._http.call
        """`request(method, path, body, **query)` calls any route under /api/v1."""

    def _object(self, method: str, *parts: str, body: Any = None, **query: Any) -> Json:
        answer: Json = self.request(method, route(*parts), body, **query)
        return answer

    def _array(self, method: str, *parts: str, body: Any = None, **query: Any) -> list[Any]:
        answer = self.request(method, route(*parts), body, **query)
        items: list[Any] = answer if isinstance(answer, list) else answer["data"]
        return items
