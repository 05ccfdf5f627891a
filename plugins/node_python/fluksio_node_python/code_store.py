"""Source files, snapshots and pickles by digest: kept in the database, and read from a folder."""

import hashlib
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from sqlalchemy import Column, LargeBinary, MetaData, Table, Text, bindparam, select

from fluksio_core.errors import Invalid
from fluksio_core.interfaces import Tables
from fluksio_core.runtime import runner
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
DIGESTS = select(code.c.digest)


class CodeStore:
    def __init__(self, database: Database, home: Path) -> None:
        self._database = database
        self.home = os.path.realpath(home)
        self._stored: set[str] = set()
        self._on_disk: dict[str, str] = {}

    def missing(self, digests: Iterable[str]) -> list[str]:
        unsure = set(digests) - self._stored
        self._stored |= {digest for digest in unsure if self._database.one(KNOWN, digest=digest)}
        return sorted(unsure - self._stored)

    def digests(self) -> list[str]:
        return [row["digest"] for row in self._database.all(DIGESTS)]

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

    def put_files(self, files: dict[str, str], read: Callable[[str], bytes]) -> None:
        """Write files, given as digests by path, for this machine's runners."""
        os.makedirs(f"{self.home}/code/blobs", exist_ok=True)
        for path, digest in files.items() - self._on_disk.items():
            runner.write_once(path, read(digest))
            self._on_disk[path] = digest
