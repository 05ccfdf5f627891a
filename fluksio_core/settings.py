"""How an engine is set up."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Executes = Literal["all", "own", "none"]


@dataclass(frozen=True)
class Settings:
    home: Path
    """The data folder."""
    database: str = ""
    """An SQLAlchemy URL; SQLite in the data folder if empty."""
    artifacts: str = ""
    """An fsspec URL; a folder in the data folder if empty."""
    executes: Executes = "all"
    """Whose runs this process executes: every queued one, its own submissions, or none."""
    max_runs: int = 4
    max_nodes: int = max(8, os.cpu_count() or 1)
    """How many nodes of one run execute at once."""
    gpus: int | None = None
    """How many GPUs this machine has, for a plugin that hands them out; None to count them."""
    grace: float = 10.0
    """Seconds between SIGTERM and SIGKILL for a node that is stopped."""
    drain: float = 5.0
    """Seconds that running runs get to finish when the engine stops."""
    disabled: frozenset[str] = field(default_factory=frozenset)
    """Plugins to leave out."""

    def create_home(self) -> None:
        if not (self.home / ".gitignore").exists():
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.home / ".gitignore").write_text("*\n")
