"""Named tokens, for plugins that guard something.

Only their hashes are stored. Being long and random, they need no slow hash.
"""

import hashlib
import secrets
import time
from typing import Any

from sqlalchemy import Column, Double, MetaData, Table, Text, bindparam, delete, select

from fluksio_core.encoding import Json
from fluksio_core.runs.history import iso
from fluksio_core.store.database import Database, Row


def token_table(name: str, metadata: MetaData, *details: Column[Any]) -> Table:
    return Table(
        name,
        metadata,
        Column("hash", Text, primary_key=True),
        Column("name", Text, nullable=False),
        Column("created_at", Double, nullable=False),
        *details,
    )


def hash_token(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


class Tokens:
    def __init__(self, database: Database, table: Table, prefix: str) -> None:
        self._database, self._table, self._prefix = database, table, prefix
        self._by_hash = select(table).where(table.c.hash == bindparam("hash"))
        self._temporary: dict[str, Row] = {}

    def mint(self, name: str, *, temporary: bool = False, **details: Any) -> str:
        """A new token. A temporary one is known to this process alone."""
        token = self._prefix + secrets.token_urlsafe(32)
        row = {"hash": hash_token(token), "name": name, "created_at": time.time(), **details}
        if temporary:
            self._temporary[hash_token(token)] = row
        else:
            with self._database.write() as tx:
                tx.upsert(self._table, [row])
        return token

    def find(self, token: str) -> Row | None:
        hashed = hash_token(token)
        return self._database.one(self._by_hash, hash=hashed) or self._temporary.get(hashed)

    def holder(self, token: str) -> str | None:
        row = self.find(token)
        return row["name"] if row else None

    def listing(self) -> list[Json]:
        shown = (column for column in self._table.columns if column.name != "hash")
        rows = self._database.all(select(*shown).order_by(self._table.c.created_at))
        return [row | {"created_at": iso(row["created_at"])} for row in rows]

    def revoke(self, name: str) -> int:
        with self._database.write() as tx:
            return tx.run(delete(self._table).where(self._table.c.name == name))
