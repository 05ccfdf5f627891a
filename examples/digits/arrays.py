"""Named arrays as artifacts."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fluksio import load_artifact, save_artifact

Reference = dict[str, Any]


def save_arrays(arrays: dict[str, Any], name: str) -> Reference:
    # The archive holds no clock time, so equal arrays get one digest and are stored once.
    archive = io.BytesIO()
    np.savez(archive, **arrays)
    return save_artifact(archive.getvalue(), name)


def load_arrays(reference: Reference) -> dict[str, NDArray[Any]]:
    with np.load(load_artifact(reference)) as archive:
        return dict(archive)
