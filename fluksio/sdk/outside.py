"""`emit` and the artifact calls outside a node, so that a node can be tested as a function."""

import os
from functools import cache
from typing import Any

Reference = dict[str, Any]


@cache
def _folder() -> Any:
    import tempfile

    return tempfile.TemporaryDirectory(prefix="fluksio-artifacts-")


def emit(**values: Any) -> None:
    """Publish values on the node's ports now. Outside a node it does nothing."""


def save_artifact(
    bytes_or_path: bytes | str | os.PathLike[str],
    name: str = "",
    media_type: str = "application/octet-stream",
) -> Reference:
    """Store bytes, a file or a folder, and return a reference for an `artifact` port.

    Outside a node the artifact lasts until the process exits.
    """
    from fluksio.sdk.runtime import runner

    path, reference = runner.stage_artifact(bytes_or_path, name, media_type, _folder().name)
    os.replace(path, local_path(reference["digest"]))
    return reference


def load_artifact(reference: Reference | str) -> str:
    """The path of a private copy. Outside a node, a run's artifact comes from the engine."""
    from fluksio.sdk.runtime import runner

    return runner.open_artifact(reference, _folder().name, _fetch)


def local_path(digest: str) -> str:
    return os.path.join(_folder().name, os.path.basename(digest))


def _fetch(digest: str, path: str) -> None:
    import shutil

    from fluksio.sdk.client import Client

    if os.path.isfile(local_path(digest)):
        shutil.copyfile(local_path(digest), path)
    else:
        Client().download_to(digest, path)


# A pickled node names these by module, and the runner has its own under this one.
emit.__module__ = save_artifact.__module__ = load_artifact.__module__ = "fluksio"
