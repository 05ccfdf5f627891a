"""The runner's helpers for values and artifact files, so that both sides treat them alike."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fluksio_worker import runner
else:
    from _fluksio_runtime import runner

__all__ = ["runner"]
