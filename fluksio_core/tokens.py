"""Named tokens, for plugins that guard something.

Only their hashes are stored. Being long and random, they need no slow hash.
"""

import hashlib
import secrets
import time

from sqlalchemy import Column, Double, MetaData, Table, Text, bindparam, delete, select

from fluksio_core.encoding import Json
from fluksio_core.runs.history import iso
from fluksio_core.store.database import Database


def token_table(name: str, metadata: MetaData) -> Table:
    return Table(
        name,
        metadata,
        Column("hash", Text, primary_key=True),
        Column("name", Text, nullable=False),
        Column("created_at", Double, nullable=False),
    )


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


class Tokens:
    def __init__(self, database: Database, table: Table, prefix: str) -> None:
        self._database, self._table, self._prefix = database, table, prefix
        self._holder = select(table.c.name).where(table.c.hash == bindparam("hash"))
        self._temporary: dict[str, str] = {}

    def mint(self, name: str, *, temporary: bool = False) -> str:
        """A new token. A temporary one is known to this process alone."""
        token = self._prefix + secrets.token_urlsafe(32)
        if temporary:
            self._temporary[_hash(token)] = name
        else:
            with self._database.write() as tx:
                row = {"hash": _hash(token), "name": name, "created_at": time.time()}
                tx.upsert(self._table, [row])
        return token

    def holder(self, token: str) -> str | None:
        hashed = _hash(token)
        row = self._database.one(self._holder, hash=hashed)
        return row["name"] if row else self._temporary.get(hashed)

    def listing(self) -> list[Json]:
        rows = self._database.all(select(self._table).order_by(self._table.c.created_at))
        return [{"name": row["name"], "created_at": iso(row["created_at"])} for row in rows]

    def revoke(self, name: str) -> int:
        with self._database.write() as tx:
            return tx.run(delete(self._table).where(self._table.c.name == name))
