"""The engine's door to whichever artifact store a plugin supplies."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, cast

from fluksio_core.errors import Conflict, FluksioError, Invalid, NotFound, Unavailable
from fluksio_core.flows.values import DIGEST
from fluksio_core.runtime import runner

if TYPE_CHECKING:
    from fluksio_core.engine import Engine
    from fluksio_core.interfaces import ArtifactStore, Blob, CollectableStore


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
        self.claim: Callable[[str], None] = lambda digest: None
        """Set by whoever frees space: hears of a digest before the store is trusted to have it."""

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
            self.claim(digest)
            with _storing():
                self.store.add(path, digest)
            self.claim(digest)  # a large one may have taken hours
        finally:
            path.unlink(missing_ok=True)

    def size(self, digest: str) -> int | None:
        with _storing("read"):
            return self.store.size(digest) if DIGEST.fullmatch(digest) else None

    def digests(self) -> list[str]:
        with _storing("read"):
            return self.store.digests()

    def require(self, digest: str) -> int:
        """The size of an artifact that is about to be referred to."""
        if DIGEST.fullmatch(digest):
            self.claim(digest)
        size = self.size(digest)
        if size is None:
            raise _missing(digest)
        return size

    def open(self, digest: str) -> BinaryIO:
        with self._fetching(digest, "read"):
            return self.store.open(digest)

    def copy_to(self, digest: str, path: Path) -> None:
        with self._fetching(digest, "written"):
            self.store.copy_to(digest, path)

    @contextmanager
    def _fetching(self, digest: str, verb: str) -> Iterator[None]:
        """Whether the store has it is asked only after a failure, since asking is a round trip."""
        if not DIGEST.fullmatch(digest):
            raise _missing(digest)
        with _storing(verb):
            try:
                yield
            except Exception:
                if self.size(digest) is None:
                    raise _missing(digest) from None
                raise

    @property
    def collectable(self) -> bool:
        return hasattr(self.store, "blobs") and hasattr(self.store, "delete")

    def blobs(self) -> list[Blob]:
        with _storing("listed"):
            return list(self._collectable_store().blobs())

    def delete(self, digests: Sequence[str]) -> None:
        with _storing("deleted"):
            self._collectable_store().delete(digests)

    def _collectable_store(self) -> CollectableStore:
        if not self.collectable:
            raise Conflict(
                f"The artifact store {type(self.store).__name__} cannot delete, so nothing was "
                "freed. Its plugin must add the methods `blobs` and `delete`."
            )
        return cast("CollectableStore", self.store)


def _missing(digest: str) -> NotFound:
    return NotFound(f"The store has no artifact {digest[:80]}. Save or upload it first.")
