"""A run's code as a tar file."""

import io
import json
import posixpath
import tarfile
from collections.abc import Iterator

from fluksio_core.runs.history import present
from fluksio_provenance.record import Record

# Hidden, so that syncing the folder takes none of it for the project's own modules.
BESIDE_A_PROJECT = ".run/"


def archive(record: Record) -> bytes:
    record.require_code()
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as tar:
        for name, content in (*_project(record), *_description(record)):
            entry = tarfile.TarInfo(name)
            entry.size, entry.mtime = len(content), int(record.row["started_at"])
            tar.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def _project(record: Record) -> Iterator[tuple[str, bytes]]:
    """With code from outside the project, paths start at the folder that holds both."""
    paths = {
        posixpath.normpath(posixpath.join(record.root, name)): digest
        for name, digest in record.files.items()
    }
    top = posixpath.commonpath([posixpath.normpath(record.root), *paths]) if paths else ""
    for path, digest in paths.items():
        yield posixpath.relpath(path, top), record.read(digest)


def _description(record: Record) -> Iterator[tuple[str, bytes]]:
    folder = BESIDE_A_PROJECT if record.files else ""
    for name, value in (("flow", record.flow.document), ("run", present(record.row))):
        yield f"{folder}{name}.json", json.dumps(value, indent=2).encode() + b"\n"
    for node in record.flow.nodes:
        if pickled := node.document["pickle"]:
            yield f"{folder}nodes/{node.id}.pickle", record.read(pickled["digest"])
        elif node.document["source"] is not None:
            yield f"{folder}nodes/{node.id}.py", node.document["source"].encode()
    for number, environment in enumerate(record.environments()):
        lines = [f"# {environment['python']}, for {', '.join(environment['nodes'])}"]
        lines += [
            f"{n}=={version}" if version else n for n, version in environment["packages"].items()
        ]
        name = f"requirements-{environment['nodes'][0]}" if number else "requirements"
        yield f"{folder}{name}.txt", "\n".join([*lines, ""]).encode(errors="replace")
