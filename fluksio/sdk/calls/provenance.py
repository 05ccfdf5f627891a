"""Reproducing and comparing runs, their code, the lineage of artifacts, and freeing space."""

from __future__ import annotations

import io
import os

from fluksio.errors import ClientError
from fluksio.sdk.calls import Calls, Json
from fluksio.sdk.connection import route
from fluksio.sdk.handle import RunHandle


class ProvenanceCalls(Calls):
    def provenance(self, run_id: str) -> Json:
        """A run's files, package versions and data, and the runs that reproduce it."""
        return self._object("GET", "runs", run_id, "provenance")

    def reproduce(self, run_id: str, *, overwrite: bool = False) -> RunHandle:
        """Execute a run's stored code again. Once that has ended, `diff` is the report."""
        body = {"overwrite": overwrite}
        return RunHandle(self, self._object("POST", "runs", run_id, "reproduce", body=body))

    def diff(self, a: str, b: str) -> Json:
        return self._object("GET", "runs", a, "diff", b)

    def checkout(self, run_id: str, folder: str | os.PathLike[str]) -> list[str]:
        """Write a run's code into a folder and list it. If a file is in the way, write nothing."""
        import tarfile

        with self._http.open("GET", route("runs", run_id, "code")) as response:
            packed = io.BytesIO(self._http.read(response))
        with tarfile.open(fileobj=packed) as tar:
            readers = ((entry.name, tar.extractfile(entry)) for entry in tar if entry.isfile())
            files = {name: reader.read() for name, reader in readers if reader}
        _write_new(os.fspath(folder), files)
        return sorted(files)

    def lineage(self, digest: str | Json, limit: int = 50, offset: int = 0) -> Json:
        """The runs that made an artifact and those that used it, newest first."""
        digest = digest if isinstance(digest, str) else str(digest["digest"])
        return self._object("GET", "artifacts", digest, "lineage", limit=limit, offset=offset)

    def gc(self, *, dry_run: bool = False, older_than: float | None = None) -> Json:
        """Delete the artifacts that nothing refers to, unless saved within `older_than` seconds."""
        age = {} if older_than is None else {"older_than": older_than}
        return self._object("POST", "gc", body={"dry_run": dry_run} | age)


def _write_new(folder: str, files: dict[str, bytes]) -> None:
    if not folder:
        raise ClientError("The folder's name is empty. Give one.")
    top = os.path.realpath(os.path.expanduser(folder))
    paths = {os.path.join(top, name): content for name, content in files.items()}
    for path in paths:
        if os.path.commonpath([top, os.path.realpath(path)]) != top:
            raise ClientError(f"{path} leads out of {folder}, so nothing was written.")
        nearest = path
        while not os.path.lexists(nearest):
            nearest = os.path.dirname(nearest)
        if nearest == path or not os.path.isdir(nearest):
            raise ClientError(f"{nearest} exists, so nothing was written. Name a new folder.")
    for path, content in paths.items():
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "xb") as file:
            file.write(content)
