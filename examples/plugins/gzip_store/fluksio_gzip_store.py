"""An artifact store that compresses: `fluksio serve --artifacts gzipped:///some/folder`.

A blob is two files: `<hex digest>.gz`, and `<hex digest>.size` with its size before packing.
"""

import gzip
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, cast

from fluksio_core.hooks import hookimpl
from fluksio_core.interfaces import ArtifactStore, Blob
from fluksio_core.settings import Settings

SCHEME = "gzipped://"


class GzipStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def _file(self, digest: str, suffix: str = ".gz") -> Path:
        return self._folder / (digest.removeprefix("sha256:") + suffix)

    def add(self, path: Path, digest: str) -> None:
        def compress(target: BinaryIO) -> None:
            with path.open("rb") as source, gzip.GzipFile("", "wb", 3, target) as packed:
                shutil.copyfileobj(source, packed)

        self._put(self._file(digest), compress)
        # Last, since it is what says that the blob is there.
        self._put(self._file(digest, ".size"), lambda file: file.write(b"%d" % path.stat().st_size))
        path.unlink()

    def _put(self, target: Path, write: Callable[[BinaryIO], object]) -> None:
        """Whole or not at all."""
        with tempfile.TemporaryDirectory(dir=self._folder) as staging:
            with (staged := Path(staging, "staged")).open("wb") as file:
                write(file)
                file.flush()
                os.fsync(file)
            staged.replace(target)

    def size(self, digest: str) -> int | None:
        try:
            return int(self._file(digest, ".size").read_text())
        except FileNotFoundError:
            return None

    def digests(self) -> list[str]:
        return [f"sha256:{file.stem}" for file in self._folder.glob("*.size")]

    def open(self, digest: str) -> BinaryIO:
        return cast(BinaryIO, gzip.open(self._file(digest)))

    def copy_to(self, digest: str, path: Path) -> None:
        with self.open(digest) as reader, path.open("wb") as copy:
            shutil.copyfileobj(reader, copy)

    def blobs(self) -> Iterator[Blob]:
        for digest in self.digests():
            yield Blob(digest, self.size(digest) or 0, self._file(digest).stat().st_mtime)

    def delete(self, digests: Sequence[str]) -> None:
        for digest in digests:
            for suffix in (".size", ".gz"):
                self._file(digest, suffix).unlink(missing_ok=True)


@hookimpl
def artifact_store(settings: Settings) -> ArtifactStore | None:
    url = settings.artifacts
    return GzipStore(Path(url.removeprefix(SCHEME))) if url.startswith(SCHEME) else None
