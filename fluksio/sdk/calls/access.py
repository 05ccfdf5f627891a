"""Secrets and tokens."""

from __future__ import annotations

from fluksio.sdk.calls import Calls, Json


class AccessCalls(Calls):
    def secrets(self) -> list[str]:
        return self._array("GET", "secrets")

    def put_secret(self, name: str, value: str) -> None:
        self._object("PUT", "secrets", name, body={"value": value})

    def delete_secret(self, name: str) -> None:
        self._object("DELETE", "secrets", name)

    def tokens(self) -> list[Json]:
        return self._array("GET", "tokens")

    def create_token(self, name: str, role: str = "member") -> Json:
        return self._object("POST", "tokens", body={"name": name, "role": role})

    def revoke_token(self, name: str) -> None:
        self._object("DELETE", "tokens", name)

    def sign_in_link(self, name: str | None = None) -> str:
        """A link that signs a browser in for a while: as the named token, or as this client."""
        return self.url + str(self._object("POST", "sign-in-links", body={"name": name})["path"])
