"""Errors meant for users. A message names the thing, the cause and the next step."""

from collections.abc import Iterable


class FluksioError(Exception):
    status = 500


class Invalid(FluksioError):
    status = 422


class NotFound(FluksioError):
    status = 404


class Conflict(FluksioError):
    status = 409


class Unavailable(FluksioError):
    status = 503


class NodeFailed(FluksioError):
    """Fails a node. The message is one line; `details` may hold a traceback."""

    def __init__(self, summary: str, details: str = "") -> None:
        super().__init__(summary)
        self.details = details or summary


class MachineGone(Exception):
    """A machine left before it was sent the call, which is then routed again."""


def listing(names: Iterable[str], most: int = 20) -> str:
    """Names for a message: the first few, or "none"."""
    known = list(names)
    more = f" and {len(known) - most} more" if len(known) > most else ""
    return ", ".join(known[:most]) + more or "none"
