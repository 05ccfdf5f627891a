"""The engine's door to whichever artifact store a plugin supplies."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from fluksio_core.errors import FluksioError, Invalid, NotFound, Unavailable
from fluksio_core.flows.values import DIGEST
from fluksio_core.runtime import runner

if TYPE_CHECKING:
    from fluksio_core.engine import Engine
    from fluksio_core.interfaces import ArtifactStore


@contextmanager
def _storing(verb: str = "written", errors: type[Exception] = Exception) -> Iterator[None]:
    try:
        yield
    except FluksioError:
        raise
    except errors as error:  # each store's client has errors of its own
        raise Unavailable(
            f"The artifact could not be {verb}: {error}. Check the store's space and access."
        ) from error


class Artifacts:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @cached_property
    def store(self) -> ArtifactStore:
        store: ArtifactStore | None = self._engine.hook.artifact_store(
            settings=self._engine.settings
        )
        if store is None:
            raise Unavailable("No plugin stores artifacts. Enable `artifacts_fsspec`.")
        return store

    def save(self, blocks: Iterable[bytes], expected: str | None = None) -> tuple[str, int]:
        """Store a stream, and return its digest and size. If it raises, nothing is stored."""
        with _storing(errors=OSError):
            path = runner.scratch_path(os.fspath(self._engine.scratch))
            digest, size = runner.spool(blocks, path)
        if expected not in (None, digest):
            os.unlink(path)
            raise Invalid(f"What arrived is not {expected}. Send it again.")
        self.add(Path(path), digest)
        return digest, size

    def add(self, path: Path, digest: str) -> None:
        try:
            with _storing():
                self.store.add(path, digest)
        finally:
            path.unlink(missing_ok=True)

    def size(self, digest: str) -> int | None:
        with _storing("read"):
            return self.store.size(digest) if DIGEST.fullmatch(digest) else None

    def digests(self) -> list[str]:
        with _storing("read"):
            return self.store.digests()

    def require(self, digest: str) -> int:
        size = self.size(digest)
        if size is None:
            raise NotFound(f"The store has no artifact {digest[:80]}. Save or upload it first.")
        return size

    def open(self, digest: str) -> BinaryIO:
        self.require(digest)
        with _storing("read"):
            return self.store.open(digest)

    def copy_to(self, digest: str, path: Path) -> None:
        self.require(digest)
        with _storing():
            self.store.copy_to(digest, path)
