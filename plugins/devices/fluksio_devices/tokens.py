"""Worker tokens, and the tickets that let a worker move one artifact of one call."""

import hmac
import time
from pathlib import Path

from sqlalchemy import MetaData

from fluksio_core.interfaces import Tables
from fluksio_core.tokens import token_table

metadata = MetaData()
worker_tokens = token_table("worker_tokens", metadata)
TABLES = Tables("devices", metadata, Path(__file__).with_name("migrations"), head="devices_1")
TICKET_SECONDS = 300


def _signature(secret: str, *claims: object) -> str:
    return hmac.new(secret.encode(), repr(claims).encode(), "sha256").hexdigest()


def issue_ticket(worker: str, secret: str, method: str, digest: str) -> str:
    expiry = str(int(time.time()) + TICKET_SECONDS)
    return f"{worker}.{expiry}.{_signature(secret, method, digest, expiry)}"


def ticket_holds(ticket: str, secret: str, method: str, digest: str) -> bool:
    expiry, _, signature = ticket.partition(".")[2].partition(".")
    expected = _signature(secret, method, digest, expiry)
    return hmac.compare_digest(signature.encode(), expected.encode()) and time.time() < int(expiry)
