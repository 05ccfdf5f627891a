"""Shows the other processes on a data folder that this one lives."""

import fcntl
import os
import shutil
from pathlib import Path


class Presence:
    """A folder that stays locked while this process lives, so that its death shows at once.

    It doubles as the process's scratch space, which is thus cleared after a crash too.
    """

    def __init__(self, parent: Path, process: str) -> None:
        self.id = process
        self.folder = parent / self.id
        # Locked before it has its name, or a neighbour could take it for dead.
        unnamed = parent / f".{self.id}"
        unnamed.mkdir(parents=True)
        self._lock = os.open(unnamed, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        unnamed.rename(self.folder)

    def dead_neighbours(self) -> list[Path]:
        return [folder for folder in self.folder.parent.glob("[!.]*") if _is_unlocked(folder)]

    def sees(self, process: str) -> bool:
        """Whether a process lives, if it is one of this data folder."""
        folder = self.folder.with_name(process)
        return folder.exists() and not _is_unlocked(folder)

    def close(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        os.close(self._lock)


def _is_unlocked(folder: Path) -> bool:
    try:
        lock = os.open(folder, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    finally:
        os.close(lock)
    return True
