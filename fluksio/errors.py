"""What the SDK and the CLI raise. A message names the thing, the cause and the next step."""

from typing import Any


class ClientError(Exception):
    pass


class ApiError(ClientError):
    """The engine refused a request or, with status 0, could not be reached."""

    def __init__(self, status: int, detail: str, fields: dict[str, Any] | None = None) -> None:
        super().__init__(status, detail)
        self.status, self.detail = status, detail
        self.fields = fields or {}
        """What the answer held besides `detail`."""

    def __str__(self) -> str:
        return self.detail


class SyncError(ClientError):
    """A project's flows could not be declared, found or read."""
