"""The runner, which the engine's wheel carries under a private name.

A machine may also have the worker's own distribution installed, in any version.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fluksio_worker import runner
else:
    from _fluksio_runtime import runner

__all__ = ["runner"]
