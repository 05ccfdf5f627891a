"""The engine's door to whichever artifact store a plugin supplies."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, cast

from fluksio_core.errors import Conflict, FluksioError, Invalid, NotFound, Unavailable
from fluksio_core.flows.values import DIGEST
from fluksio_core.runtime import runner

if TYPE_CHECKING:
    from fluksio_core.encoding import Json
    from fluksio_core.engine import Engine
    from fluksio_core.interfaces import ArtifactStore, Blob, CollectableStore

SMALL = 64 << 10
"""Below this size a claim costs about as much as saving, and freeing early gains little."""
SLOW = 10.0
LOCK = "gc"
_alone = threading.Lock()  # the database's locks do not tell threads apart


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
        self.beside_scratch = not engine.settings.artifacts
        """Whether a file is stored by a mere rename."""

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
            digest, size = runner.spool(blocks, path, final=self.beside_scratch)
        if expected not in (None, digest):
            os.unlink(path)
            raise Invalid(f"What arrived is not {expected}. Send it again.")
        began = time.monotonic()
        self.add(Path(path), digest)
        # A store may date an upload by its start, and no run is known to be waiting for this one.
        if expected is None and time.monotonic() - began > SLOW:
            self._claim(digest)
        return digest, size

    def add(self, path: Path, digest: str) -> None:
        try:
            with _storing():
                # The store's own date protects a new one, so it needs no claim against `gc`.
                new = self.store.size(digest) is None
                if not new or path.stat().st_size >= SMALL:
                    self._claim(digest, new=new)
                self.store.add(path, digest)
        finally:
            path.unlink(missing_ok=True)

    def _claim(self, digest: str, *, new: bool = False) -> None:
        self._engine.hook.artifact_claimed(engine=self._engine, digest=digest, new=new)

    def discard(self, reference: Json) -> None:
        """Say that something which you saved, and told nobody of, may be freed at once."""
        if reference["size"] >= SMALL:
            self._engine.hook.artifact_discarded(engine=self._engine, digest=reference["digest"])

    @contextmanager
    def alone(self, patience: float) -> Iterator[None]:
        """Held, across processes, by whoever deletes artifacts or needs that none are deleted."""
        locks, deadline = self._engine.database.locks, time.monotonic() + patience
        busy = Conflict("A `gc`, a backup or a restore is under way. Wait for it to end.")
        with ExitStack() as held:
            if not _alone.acquire(timeout=patience):
                raise busy
            held.callback(_alone.release)
            while not locks.try_acquire(LOCK):
                if time.monotonic() >= deadline:
                    raise busy
                time.sleep(0.05)
            held.callback(locks.release, LOCK)
            yield

    def size(self, digest: str) -> int | None:
        with _storing("read"):
            return self.store.size(digest) if DIGEST.fullmatch(digest) else None

    def digests(self) -> list[str]:
        with _storing("read"):
            return self.store.digests()

    def require(self, digest: str) -> int:
        """The size of an artifact that is about to be referred to."""
        if DIGEST.fullmatch(digest):
            self._claim(digest)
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
