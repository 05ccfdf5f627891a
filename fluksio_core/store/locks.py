"""Named locks among the processes that share a database. A process that dies lets go of its own.

They do not tell the threads of one process apart.
"""

import fcntl
import hashlib
import os
import threading
from contextlib import suppress
from typing import Any, Protocol

from sqlalchemy import Engine, func, select
from sqlalchemy.exc import DBAPIError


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
    """PostgreSQL's advisory locks, on a connection of their own."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._connection: Any = None
        self._using = threading.Lock()

    def _call(self, function: Any, name: str) -> bool:
        with self._using:
            try:
                self._connection = self._connection or self._engine.connect()
                return bool(self._connection.scalar(select(function(_number(name)))))
            except DBAPIError:  # the locks went with the connection; better twice than never
                self.close()
                return True

    def try_acquire(self, name: str) -> bool:
        return self._call(func.pg_try_advisory_lock, name)

    def release(self, name: str) -> None:
        self._call(func.pg_advisory_unlock, name)

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            with suppress(DBAPIError):
                connection.invalidate()
                connection.close()
