"""Uploading and downloading artifacts."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterator

from fluksio.errors import ApiError
from fluksio.sdk.calls import Calls, Json
from fluksio.sdk.connection import route
from fluksio.sdk.files import whole_file


class ArtifactCalls(Calls):
    def upload(
        self,
        bytes_or_path: bytes | str | os.PathLike[str],
        name: str = "",
        media_type: str = "application/octet-stream",
    ) -> Json:
        """Store bytes, a file or a folder; the reference serves as an `artifact` parameter."""
        import tempfile

        from fluksio.sdk.runtime import runner

        with tempfile.TemporaryDirectory() as scratch:
            if not isinstance(bytes_or_path, (str, os.PathLike)) or os.path.isdir(bytes_or_path):
                path, staged = runner.stage_artifact(bytes_or_path, name, media_type, scratch)
                name, media_type = staged["name"], staged["media_type"]
            else:
                path, name = os.fspath(bytes_or_path), name or os.path.basename(bytes_or_path)
            size, query = os.path.getsize(path), {"name": name, "media_type": media_type}
            with (
                open(path, "rb") as file,
                self._http.open("PUT", "/artifacts", file, size, **query) as response,
            ):
                reference: Json = json.loads(self._http.read(response))
        return reference

    def download(self, digest: str) -> bytes:
        return b"".join(self.download_blocks(digest))

    def download_blocks(self, digest: str) -> Iterator[bytes]:
        """An artifact in pieces. Raises at the end if they do not add up to the digest."""
        sha = hashlib.sha256()
        with self._http.open("GET", route("artifacts", digest)) as response:
            while block := self._http.read(response, 1 << 20):
                sha.update(block)
                yield block
        if f"sha256:{sha.hexdigest()}" != digest:
            raise ApiError(0, f"{digest} arrived incomplete or damaged. Download it again.")

    def download_to(self, digest: str, path: str | os.PathLike[str]) -> None:
        """Stream an artifact into a file, which appears only when it is whole."""
        with whole_file(path) as file:
            file.writelines(self.download_blocks(digest))
