"""Which distribution, in which version, provides each importable library."""

from __future__ import annotations

import hashlib
import os
import sys
from functools import lru_cache
from importlib.metadata import PathDistribution
from pathlib import Path

from fluksio_cache.extensions import stamps
from fluksio_cache.inspection.contents import digest_of
from fluksio_core import encoding

Version = list[str]
"""A name, a version, and a digest that tells two builds of one version apart."""


def _changed_at(folder: str) -> int:
    try:
        return os.stat(folder).st_ctime_ns
    except OSError:
        return 0


@lru_cache(16)
def _index(folder: str, changed_at: int) -> dict[str, list[str]]:
    """For each top-level name in a folder, the metadata folders that claim it."""
    names = stamps.names(folder) or []
    index: dict[str, list[str]] = {name.partition(".")[0]: [] for name in names}
    for name in names:
        if name.endswith((".dist-info", ".egg-info")):
            distribution = PathDistribution(Path(folder, name))
            listed = distribution.read_text("RECORD") or distribution.read_text("top_level.txt")
            tops = {
                line.partition(",")[0].partition("/")[0] for line in (listed or "").splitlines()
            }
            for top in {top.partition(".")[0] for top in tops} or {name.partition("-")[0]}:
                index.get(top, []).append(f"{folder}/{name}")
    return index


@lru_cache(16)
def _pointers(folder: str, changed_at: int) -> list[str]:
    names = stamps.names(folder) or []
    return [name for name in names if name.endswith(".pth") or name.startswith("__editable__")]


@lru_cache(4096)
def _describe(metadata: str, *stamped: str) -> Version:
    distribution = PathDistribution(Path(metadata))
    build = hashlib.sha256((distribution.read_text("RECORD") or "").encode()).hexdigest()
    name, _, version = os.path.basename(metadata).rpartition(".")[0].partition("-")
    fields = dict(distribution.metadata.items())  # type: ignore[attr-defined]
    return [fields.get("Name", name), fields.get("Version", version), build]


class Libraries:
    """What is installed at one moment."""

    def __init__(self) -> None:
        folders = [path for path in sys.path if path.endswith("-packages")]
        self._changed_at = {folder: _changed_at(folder) for folder in folders}

    def changed_since(self, moment_ns: int) -> bool:
        """Whether something was installed. A first `__pycache__` touches the folder too."""
        return any(
            _changed_at(f"{folder}/{name}") >= moment_ns and name.endswith("-info")
            for folder, changed_at in self._changed_at.items()
            if changed_at >= moment_ns
            for name in stamps.names(folder) or ()
        )

    def editables(self) -> str:
        """A digest of what decides where code outside the project and the libraries is found."""
        pointers = [
            stamps.short_text(f"{folder}/{name}")
            for folder, changed_at in self._changed_at.items()
            for name in _pointers(folder, changed_at)
        ]
        return encoding.digest([os.environ.get("PYTHONPATH"), pointers])

    def version(self, top: str, file: str | None) -> Version | None:
        """The library called `top`, which was once loaded from `file`; None if there is none."""
        folders = dict(self._changed_at)
        if file and (own := file[: file.rfind("-packages/")] + "-packages") not in folders:
            folders[own] = _changed_at(own)
        for folder, changed_at in folders.items():
            if (claims := _index(folder, changed_at).get(top)) is not None:
                found = [
                    _describe(c, str(stamps.stamp(f"{c}/METADATA")), str(changed_at))
                    for c in claims
                ]
                stamp = stamps.stamp(file or "")
                first_file = digest_of(file or "", stamp) if isinstance(stamp, list) else ""
                names, versions, builds = zip(*found or [[top, "", ""]])
                build = encoding.digest([builds, first_file])[:16]
                return [", ".join(names), ", ".join(versions), build]
        return None
