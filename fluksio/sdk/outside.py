"""What a node calls, outside a node, so that it can be tested as a function."""

import os
from collections.abc import Mapping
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


def save_checkpoint(
    bytes_or_path: bytes | str | os.PathLike[str], steps: Mapping[str, int] | None = None
) -> None:
    """Keep bytes, a file or a folder for `fluksio retry --resume`. Outside a node it does nothing.

    The curves go on from what was emitted before this call. Where the saved state is ahead of that
    or behind it, `steps` says by port how many values the state accounts for. Give it, be it `{}`,
    unless the call comes after the step's last yield.
    """


def load_checkpoint() -> str | None:
    """The path of a private copy of the node's last checkpoint; None if it is to start over."""
    return None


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
save_checkpoint.__module__ = load_checkpoint.__module__ = "fluksio"
