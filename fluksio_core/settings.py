"""How an engine is set up."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from fluksio_core.errors import Invalid

Executes = Literal["all", "own", "none"]
# Each with its type, its least and its greatest value.
NUMBERS: dict[str, tuple[Callable[[str], float], float, float]] = {
    "max_runs": (int, 1, 1000),
    "max_nodes": (int, 1, 1000),
    "max_live": (int, 1, 1000),
    "gpus": (int, 0, 1024),
    "grace": (float, 0, 86_400),
    "drain": (float, 0, 86_400),
    "lease": (float, 3, 86_400),
}
URLS = ("database", "broker", "artifacts")


@dataclass(frozen=True)
class Settings:
    home: Path
    """The data folder."""
    database: str = ""
    """An SQLAlchemy URL; SQLite in the data folder if empty."""
    artifacts: str = ""
    """An fsspec URL; a folder in the data folder if empty."""
    broker: str = ""
    """A Redis URL; if empty, the queue and the transport stay inside this process."""
    executes: Executes = "all"
    """Whose runs this process executes: every queued one, its own submissions, or none."""
    max_runs: int = 4
    max_nodes: int = max(8, os.cpu_count() or 1)
    """How many nodes of one run execute at once."""
    max_live: int = 64
    """How many nodes of live flows execute at once. They never count against `max_runs`."""
    gpus: int | None = None
    """How many GPUs this machine has, for a plugin that hands them out; None to count them."""
    grace: float = 10.0
    """Seconds between SIGTERM and SIGKILL for a node that is stopped."""
    drain: float = 5.0
    """Seconds that running runs get to finish when the engine stops."""
    lease: float = 30.0
    """Seconds of silence after which an executor's runs are abandoned."""
    disabled: frozenset[str] = field(default_factory=frozenset)
    """Plugins to leave out."""

    @classmethod
    def from_environment(cls, home: str | None = None, **chosen: Any) -> Self:
        """What is chosen, else the FLUKSIO_* variables, else the defaults. None is no choice."""
        given: dict[str, Any] = {
            n: os.environ.get(f"FLUKSIO_{n.upper()}") or None for n in (*NUMBERS, *URLS)
        }
        given["disabled"] = disabled_in_environment()
        given |= {name: value for name, value in chosen.items() if value is not None}
        given = {name: value for name, value in given.items() if value is not None}
        for name in NUMBERS.keys() & given.keys():
            given[name] = _number(name, given[name])
        if given.get("broker") and not given["broker"].startswith(("redis://", "rediss://")):
            raise Invalid("The broker URL is not usable. Give redis://HOST:PORT/0, or rediss://.")
        home = home or os.environ.get("FLUKSIO_DATA_DIR") or ".fluksio"
        return cls(Path(os.path.abspath(os.path.expanduser(home))), **given)

    @property
    def artifacts_url(self) -> str:
        url = self.artifacts or str(self.home / "artifacts")
        return url if "://" in url else os.path.abspath(os.path.expanduser(url))

    def create_home(self) -> None:
        if not (self.home / ".gitignore").exists():
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.home / ".gitignore").write_text("*\n")


def disabled_in_environment() -> frozenset[str]:
    return frozenset(os.environ.get("FLUKSIO_DISABLE", "").replace(",", " ").split())


def _number(name: str, text: Any) -> float:
    kind, least, most = NUMBERS[name]
    try:
        number = kind(text)
    except ValueError:
        number = math.nan
    if not least <= number <= most:
        where = f"--{name.replace('_', '-')} (FLUKSIO_{name.upper()})"
        raise Invalid(f"{where}: '{text}' is not a number from {least} to {most}.")
    return number
