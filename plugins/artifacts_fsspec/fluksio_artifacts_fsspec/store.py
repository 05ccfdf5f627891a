"""Blobs lie at `<root>/<first two hex digits>/<hex digest>`."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, cast

from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem

from fluksio_core.errors import Unavailable
from fluksio_core.flows.values import DIGEST
from fluksio_core.interfaces import Blob

UPLOAD_PART = 8 << 20
READ_BLOCK = 8 << 20  # remote file systems would read ahead 50 MB


class FsspecStore:
    def __init__(self, url: str) -> None:
        try:
            self._files, self._root = url_to_fs(url, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            scheme = url.partition(":")[0]
            raise Unavailable(f"Artifacts cannot be kept on '{scheme}': {error}") from error

    def _key(self, digest: str) -> str:
        name = digest.removeprefix("sha256:")
        return f"{self._root}/{name[:2]}/{name}"

    def add(self, path: Path, digest: str) -> None:
        key = self._key(digest)
        if self.size(digest) == path.stat().st_size:
            path.unlink()
        elif isinstance(self._files, LocalFileSystem):
            _move_durably(path, Path(key))
        else:
            # An object appears whole or not at all. S3 takes 10,000 parts, and would hold 500 MB.
            parts = {
                "chunksize": max(UPLOAD_PART, path.stat().st_size // 9000),
                "max_concurrency": 2,
            }
            self._files.put_file(str(path), key, **parts if "s3" in self._files.protocol else {})
            path.unlink()

    def size(self, digest: str) -> int | None:
        try:
            return int(self._files.size(self._key(digest)))
        except FileNotFoundError:
            return None

    def digests(self) -> list[str]:
        names = ("sha256:" + key.rpartition("/")[2] for key in self._files.find(self._root))
        return [name for name in names if DIGEST.fullmatch(name)]

    def blobs(self) -> Iterator[Blob]:
        for key, info in self._files.find(self._root, detail=True).items():
            digest = "sha256:" + key.rpartition("/")[2]
            # A file of that name elsewhere under the root is someone else's.
            if DIGEST.fullmatch(digest) and key.endswith(self._key(digest).lstrip("/")):
                written = info.get("mtime") or info.get("LastModified") or self._files.modified(key)
                seconds = written.timestamp() if isinstance(written, datetime) else float(written)
                yield Blob(digest, int(info["size"]), seconds)

    def delete(self, digests: Sequence[str]) -> None:
        keys = list(map(self._key, digests))
        in_bulk = "s3" in self._files.protocol
        for some in [keys] if in_bulk else keys:
            with suppress(FileNotFoundError):
                self._files.rm(some)
        if in_bulk and self.size(digests[0]) is not None:  # S3 refuses inside a 200 answer
            raise PermissionError("the bucket kept it")

    def open(self, digest: str) -> BinaryIO:
        reader = self._files.open(self._key(digest), "rb", block_size=READ_BLOCK)
        if isinstance(self._files, LocalFileSystem) or reader.size > READ_BLOCK:
            return cast(BinaryIO, reader)
        with reader:  # at once, since an open object can still be deleted under its reader
            return BytesIO(reader.read())

    def copy_to(self, digest: str, path: Path) -> None:
        if isinstance(self._files, LocalFileSystem):
            shutil.copyfile(self._key(digest), path)
            return
        with self.open(digest) as reader, path.open("wb") as copy:  # `get_file` would hold 500 MB
            shutil.copyfileobj(reader, copy, READ_BLOCK)


def _move_durably(source: Path, target: Path) -> None:
    """Stage beside the target, since only a rename within one file system is atomic."""
    target.parent.mkdir(parents=True, exist_ok=True)
    staged = target.with_name(f".{os.urandom(8).hex()}")
    try:
        shutil.move(source, staged)
        os.utime(staged)
        staged.chmod(0o444)
        _sync(staged)
        staged.replace(target)
        _sync(target.parent)
    finally:
        staged.unlink(missing_ok=True)


def _sync(path: Path) -> None:
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)
