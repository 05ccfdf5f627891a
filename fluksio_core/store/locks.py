"""Named locks among the processes that share a database. A process that dies lets go of its own.

They do not tell the threads of one process apart.
"""

import fcntl
import hashlib
import os
import threading
from typing import Any, Protocol

from sqlalchemy import Engine


class Locks(Protocol):
    def try_acquire(self, name: str) -> bool: ...

    def release(self, name: str) -> None: ...

    def close(self) -> None: ...


def _number(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) >> 2


class FileLocks:
    """One byte of a file for each name."""

    def __init__(self, path: str) -> None:
        self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)

    def try_acquire(self, name: str) -> bool:
        try:
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, _number(name))
        except (BlockingIOError, PermissionError):
            return False
        return True

    def release(self, name: str) -> None:
        fcntl.lockf(self._file, fcntl.LOCK_UN, 1, _number(name))

    def close(self) -> None:
        os.close(self._file)


class AdvisoryLocks:
    """PostgreSQL's advisory locks, on a connection of their own.

    If that is lost, so are they; they are taken again with the next call. While the server is
    away every lock is granted, since whatever asks for one cannot be recorded anyway.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._connection: Any = None
        self._held: set[int] = set()
        self._using = threading.Lock()

    def _call(self, function: str, number: int) -> bool:
        for _ in range(2):
            try:
                if self._connection is None:
                    self._connection = self._engine.raw_connection()
                    for held in self._held:
                        self._execute("pg_try_advisory_lock", held)
                return self._execute(function, number)
            except self._engine.dialect.loaded_dbapi.Error:
                self.close()
        return True

    def _execute(self, function: str, number: int) -> bool:
        return bool(
            self._connection.execute(f"SELECT {function}(%s::bigint)", [number]).fetchone()[0]
        )

    def try_acquire(self, name: str) -> bool:
        with self._using:
            granted = self._call("pg_try_advisory_lock", _number(name))
            self._held.update([_number(name)] * granted)
            return granted

    def release(self, name: str) -> None:
        with self._using:
            self._held.discard(_number(name))
            self._call("pg_advisory_unlock", _number(name))

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.invalidate()
