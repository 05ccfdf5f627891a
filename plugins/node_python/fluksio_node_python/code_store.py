"""Source files, snapshots and pickles by digest: kept in the database, and read from a folder."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from sqlalchemy import Column, LargeBinary, MetaData, Table, Text, bindparam, select

from fluksio_core.errors import Invalid
from fluksio_core.interfaces import Tables
from fluksio_core.store.database import Database

metadata = MetaData()
code = Table(
    "code",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)
TABLES = Tables("node_python", metadata, Path(__file__).with_name("migrations"), head="python_1")
CONTENT = select(code.c.content).where(code.c.digest == bindparam("digest"))
KNOWN = select(code.c.digest).where(code.c.digest == bindparam("digest"))


def write_once(path: Path, content: bytes) -> None:
    """Put a file in place whole, unless it is there as it should be."""
    try:
        if path.read_bytes() == content:
            return
    except FileNotFoundError:
        path.parent.mkdir(parents=True, exist_ok=True)
    staged = path.with_name(f".{os.urandom(8).hex()}")
    staged.write_bytes(content)
    staged.replace(path)


class CodeStore:
    def __init__(self, database: Database, folder: Path) -> None:
        self._database = database
        self.folder = folder
        self.blobs = folder / "blobs"
        self._stored: set[str] = set()
        self._on_disk: set[str] = set()

    def missing(self, digests: Iterable[str]) -> list[str]:
        unsure = set(digests) - self._stored
        self._stored |= {digest for digest in unsure if self._database.one(KNOWN, digest=digest)}
        return sorted(unsure - self._stored)

    def put(self, contents: Iterable[bytes]) -> None:
        self.keep({hashlib.sha256(content).hexdigest(): content for content in contents})

    def keep(self, contents: Mapping[str, bytes]) -> None:
        if new := self.missing(contents):
            with self._database.write() as tx:
                tx.upsert(
                    code, [{"digest": d, "content": contents[d]} for d in new], overwrite=False
                )
            self._stored.update(new)

    def read(self, digest: str) -> bytes:
        row = self._database.one(CONTENT, digest=digest)
        if row is None:
            raise Invalid(f"The engine lacks the code {digest[:12]}. Run `fluksio sync` again.")
        return bytes(row["content"])

    def lay_out(self, digests: Iterable[str]) -> None:
        """See to it that runners find these in `blobs`."""
        for digest in set(digests) - self._on_disk:
            write_once(self.blobs / digest, self.read(digest))
            self._on_disk.add(digest)
