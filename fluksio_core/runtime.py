"""The runner, which the engine's wheel carries under a private name.

A machine may also have the worker's own distribution installed, in any version.
"""

import importlib.util
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fluksio_worker import runner
else:
    from _fluksio_runtime import runner

__all__ = ["extension_sources", "runner"]


def extension_sources(modules: Iterable[str]) -> dict[str, str]:
    """Modules to send to a runner, read and not imported. Each may import those before it."""
    specs = {name: importlib.util.find_spec(name) for name in modules}
    return {
        name: Path(str(spec and spec.origin)).read_text("utf-8") for name, spec in specs.items()
    }
