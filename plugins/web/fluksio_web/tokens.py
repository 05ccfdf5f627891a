"""Named tokens. Only their hashes are stored; being long and random, they need no slow hash."""

import hashlib
import secrets
import time
from pathlib import Path

from sqlalchemy import Column, Double, MetaData, Table, Text, bindparam, select

from fluksio_core.interfaces import Tables
from fluksio_core.store.database import Database

metadata = MetaData()
tokens = Table(
    "tokens",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("created_at", Double, nullable=False),
)
TABLES = Tables("web", metadata, Path(__file__).with_name("migrations"), head="web_1")
HOLDER = select(tokens.c.name).where(tokens.c.hash == bindparam("hash"))


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._temporary: dict[str, str] = {}

    def mint(self, name: str, *, temporary: bool = False) -> str:
        """A new token. A temporary one is known to this process alone."""
        token = "fx_" + secrets.token_urlsafe(32)
        if temporary:
            self._temporary[_hash(token)] = name
        else:
            with self._database.write() as tx:
                tx.upsert(tokens, [{"hash": _hash(token), "name": name, "created_at": time.time()}])
        return token

    def holder(self, token: str) -> str | None:
        hashed = _hash(token)
        row = self._database.one(HOLDER, hash=hashed)
        return row["name"] if row else self._temporary.get(hashed)
